// Lays out and writes the int32 arrays that describe a step to its kernels.

#pragma once

#include "runtime/core/Batch.h"

namespace llmc::runtime {

/// The arrays share one block, at offsets that never change, so that a GPU
/// gets them in one copy and a graph can be replayed. The page tables come
/// last: a step uses a prefix of the block.
class StepArrays {
public:
  StepArrays(StepLimits limits, const CacheGeometry &geometry,
             uint32_t queryTile);

  uint64_t blockBytes() const { return totalBytes; }

  /// Enters the arrays in `spaces`, for a block at `address`.
  void place(uint64_t address, Spaces &spaces) const;

  /// Returns how many bytes of `block` are in use.
  uint64_t write(std::byte *block, const Batch &batch) const;

private:
  CacheGeometry geometry;
  uint32_t queryTile;
  /// With addresses from the start of the block.
  Spaces layout;
  uint64_t totalBytes = 0;
};

} // namespace llmc::runtime
