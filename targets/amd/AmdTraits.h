// The instructions of AMD's RDNA3 GPUs, in waves of 32.

#pragma once

#include "compiler/codegen/gpu/GpuGenerator.h"

namespace llmc::targets {

std::unique_ptr<compiler::GpuTraits> makeAmdTraits();

/// The forms of WMMA that llmc uses.
llvm::ArrayRef<compiler::MatrixInstruction> getWmmaInstructions();

} // namespace llmc::targets
