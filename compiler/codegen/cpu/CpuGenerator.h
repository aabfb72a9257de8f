// The kernel generator for CPUs, and what it asks of one.

#pragma once

#include "compiler/codegen/Generator.h"
#include "compiler/codegen/Traits.h"

namespace llmc::compiler {

/// Vectors have eight 32-bit lanes; LLVM halves them for a narrower machine.
class CpuTraits : public Traits {
public:
  /// For each lane, the sum over `i` of the dot product of the four digits in
  /// `weights[i]` with the four int8 in the scalar `inputs[i]`. Digits are as
  /// `WeightReader::getDigitBits` says, and no input is -128.
  virtual Expr dotQuads(llvm::ArrayRef<Expr> weights, int64_t digitBits,
                        llvm::ArrayRef<Expr> inputs) const = 0;
};

/// The generator keeps a reference to `traits`.
std::unique_ptr<Generator> makeCpuGenerator(const CpuTraits &traits);

} // namespace llmc::compiler
