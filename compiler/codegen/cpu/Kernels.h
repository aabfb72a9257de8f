// The families of CPU kernels.

#pragma once

#include "compiler/codegen/Evaluator.h"
#include "compiler/codegen/cpu/CpuGenerator.h"

namespace llmc::compiler::cpu {

/// The weight tiles of one output tile. They lie far apart and are read side by
/// side, since memory gives a core more from several streams than from one.
inline constexpr int64_t streams = kernel::blockSize / WeightLayout::tileRows;

/// A lane of a product's vectors is an output column, so nothing is ever summed
/// across lanes.
inline constexpr int64_t lanes = WeightLayout::tileRows;

/// Starts to read the cache line at `address`, which need not be valid.
void prefetch(Expr address);

/// Both leave a row of 32 floats at `sums` for each token of the tile.
void emitMatVec(Frame &frame, const CpuTraits &traits, kernel::ProductOp op,
                Tile tile, Expr sums);
void emitMatMul(Frame &frame, const CpuTraits &traits, kernel::ProductOp op,
                Tile tile, Expr sums);

/// The whole kernel of either.
void emitProducts(Frame &frame, const Team &team, const CpuTraits &traits);

/// Decode and prefill.
void emitAttention(Frame &frame, const Team &team, const CpuTraits &traits);

} // namespace llmc::compiler::cpu
