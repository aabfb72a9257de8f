// The instructions of the x86-64 levels that the CPU generator uses.

#pragma once

#include "compiler/codegen/cpu/CpuGenerator.h"

namespace llmc::targets {

/// SSE2, which every x86-64 has.
class BaselineTraits : public compiler::CpuTraits {
public:
  bool convertsHalf() const override { return false; }
  compiler::Expr dotQuads(llvm::ArrayRef<compiler::Expr> weights,
                          int64_t digitBits,
                          llvm::ArrayRef<compiler::Expr> inputs) const override;
};

/// AVX2, FMA and F16C.
class Avx2Traits : public compiler::CpuTraits {
public:
  bool convertsHalf() const override { return true; }
  compiler::Expr dotQuads(llvm::ArrayRef<compiler::Expr> weights,
                          int64_t digitBits,
                          llvm::ArrayRef<compiler::Expr> inputs) const override;
  compiler::Expr lookUp(llvm::ArrayRef<int32_t> codebook,
                        compiler::Expr words) const override;
};

} // namespace llmc::targets
