// The families of CPU kernels.

#pragma once

#include "compiler/codegen/Evaluator.h"
#include "compiler/codegen/cpu/CpuGenerator.h"

namespace llmc::compiler::cpu {

/// Matvec and matmul.
void emitProducts(Frame &frame, const Team &team, const CpuTraits &traits);

/// Decode and prefill.
void emitAttention(Frame &frame, const Team &team);

} // namespace llmc::compiler::cpu
