// The kernel dialect: the graph cut into kernels, for one target.

#pragma once

#include "dialects/llm/Llm.h"

namespace llmc::kernel {

class AttendOp;
class ProductOp;
class SegmentOp;

/// Activations that share a scale. It is no part of a schedule, so that tuning
/// and batching do not change answers.
inline constexpr int64_t blockSize = 32;
inline constexpr int64_t pageTokens = 32;

/// The columns of the rows that `value` holds or was made from.
int64_t getColumns(mlir::Value value);

/// Ops are evaluated on chunks of adjacent columns. This is the shortest chunk
/// that `op` can work on.
int64_t getSmallestChunk(mlir::Operation *op);
/// The longest: a power of two up to `blockSize` that straddles no head.
int64_t getLargestChunk(mlir::Operation *op);

} // namespace llmc::kernel

#include "dialects/kernel/Dialect.h.inc"
#include "dialects/kernel/Enums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/kernel/Attributes.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/kernel/Types.h.inc"
#define GET_OP_CLASSES
#include "dialects/kernel/Ops.h.inc"
