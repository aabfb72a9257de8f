// Where everything lies in one device's memory.

#pragma once

#include "runtime/core/Footprint.h"
#include "runtime/core/StepArrays.h"

namespace llmc::runtime {

/// What any probe may read.
inline constexpr uint64_t leastProbeBytes = 4096;

/// The blocks that a device allocates. A GPU has one more, for a probe.
struct MemoryPlan {
  uint64_t weights;
  uint64_t cache;
  uint64_t scratch;
  /// What the host writes before a step, and what it may read afterwards.
  uint64_t inputs;
  uint64_t outputs;

  /// What a block of this size takes. Drivers refuse to allocate nothing.
  static uint64_t roundUp(uint64_t bytes);
  Footprint footprint() const;
};

struct DeviceMemory {
  /// Addresses on the device, each a multiple of 256.
  uint64_t weights;
  uint64_t cache;
  uint64_t scratch;
  uint64_t inputs;
  uint64_t outputs;
  /// The host's side of those two.
  std::byte *hostInputs;
  std::byte *hostOutputs;
};

/// Bytes of a block.
struct Range {
  uint64_t offset = 0;
  uint64_t size = 0;

  uint64_t end() const { return offset + size; }
};

/// In bytes, from the start of the cache.
struct CacheCopy {
  uint64_t from;
  uint64_t to;
  uint64_t size;
};

class Layout {
public:
  /// `options` have their defaults.
  Layout(const schema::Model &model, const schema::Plan &plan,
         const schema::Program &program, uint64_t weightBytes,
         const llmc_session_options &options);

  /// The first `count` rows, in the outputs.
  Range logitRows(uint32_t count) const;
  CacheCopy locate(PoolCopy copy) const;
  Spaces place(const DeviceMemory &placed) const;

  const StepLimits limits;
  const CacheGeometry geometry;
  /// At the start of the inputs.
  const StepArrays arrays;
  /// The sampler's part of the inputs, and of the outputs.
  Range requests, picks;
  MemoryPlan memory{};

private:
  PerPool<uint64_t> pageBytes{};
  PerPool<Range> pools;
  /// 0 in a slot that has no logits.
  uint64_t logitRowBytes = 0;
};

} // namespace llmc::runtime
