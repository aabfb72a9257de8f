// A step's tokens and pages, in a form that suits every device.

#pragma once

#include "runtime/core/PagedCache.h"
#include "runtime/core/Schedule.h"

namespace llmc::runtime {

class Sampler;

/// It refers to nothing in the cache, which may be steps ahead by the time that
/// the last device reads this.
struct Batch {
  /// One sequence's share.
  struct Part {
    uint32_t tokenCount;
    uint32_t logitCount;
    /// The sequence's length after the step.
    uint32_t end;
    uint32_t ropeVariant;
  };

  /// Has room for any step within the limits.
  Batch(StepLimits limits, const CacheGeometry &geometry);

  /// Advances the cache by `inputs`, and becomes their step.
  void take(std::span<const llmc_input> inputs, PagedCache &cache);

  StepShape measure(uint32_t queryTile) const;
  StepReach findReach(uint32_t window) const;

  std::vector<Part> parts;
  /// Those of each part in turn.
  std::vector<int32_t> tokens;
  PerPool<std::vector<int32_t>> pages;
  std::vector<PoolCopy> copies;
  /// None, or one for each row of logits.
  std::span<Sampler *const> samplers;
};

} // namespace llmc::runtime
