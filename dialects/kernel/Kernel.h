// The kernel dialect: the graph cut into kernels, for one target.

#pragma once

#include "dialects/llm/Llm.h"

namespace llmc::kernel {

class AttendOp;
class ProductOp;
class SegmentOp;

/// Activations that share a scale. It is no part of a schedule, so that tuning
/// and batching do not move the blocks.
inline constexpr int64_t blockSize = 32;
inline constexpr int64_t pageTokens = 32;

/// The columns of the rows that `value` holds or was made from; 0 for other
/// types.
int64_t getColumns(mlir::Value value);

/// Whether `op` is an append to a quantized cache.
bool quantizesCache(mlir::Operation &op);

/// Ops are evaluated on chunks of adjacent columns, a power of two of them.
/// These are the lengths that some ops can share: enough for a block or a pair,
/// and too few to straddle a head.
struct ChunkRange {
  ChunkRange() = default;
  explicit ChunkRange(mlir::Block &ops);

  void narrow(mlir::Operation *op);
  bool isEmpty() const { return smallest > largest; }

  int64_t smallest = 1, largest = blockSize;
};

} // namespace llmc::kernel

#include "dialects/kernel/Dialect.h.inc"
#include "dialects/kernel/Enums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/kernel/Attributes.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/kernel/Types.h.inc"
#define GET_OP_CLASSES
#include "dialects/kernel/Ops.h.inc"
