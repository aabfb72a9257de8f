// The families of CPU kernels.

#pragma once

#include "compiler/codegen/Evaluator.h"
#include "compiler/codegen/cpu/CpuGenerator.h"

namespace llmc::compiler::cpu {

/// The weight tiles of one output tile. They lie far apart and are read side by
/// side, since memory gives a core more from several streams than from one.
inline constexpr int64_t streams = kernel::blockSize / WeightLayout::tileRows;

/// Matvec and matmul.
void emitProducts(Frame &frame, const Team &team, const CpuTraits &traits);

/// Decode and prefill.
void emitAttention(Frame &frame, const Team &team);

} // namespace llmc::compiler::cpu
