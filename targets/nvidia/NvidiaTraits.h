// The instructions of NVIDIA GPUs from Ampere on.

#pragma once

#include "compiler/codegen/gpu/GpuGenerator.h"

namespace llmc::targets {

std::unique_ptr<compiler::GpuTraits> makeNvidiaTraits(int64_t sharedBytes);

/// The shapes of `mma.sync` that llmc uses.
llvm::ArrayRef<compiler::MatrixInstruction> getMmaInstructions();

} // namespace llmc::targets
