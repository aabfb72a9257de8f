// The kernel generator for CPUs, and what it asks of one.

#pragma once

#include "compiler/codegen/Generator.h"
#include "compiler/codegen/Traits.h"

namespace llmc::compiler {

/// Several dot products of one length, which share their weights or inputs.
struct Dots {
  using Operand = llvm::function_ref<Expr(int64_t dot, int64_t quad)>;

  int64_t count;
  /// The quads to sum over, in the order that is cheapest to read.
  llvm::SmallVector<int64_t, 8> quads;
  /// Four digits in each lane; and four int8, none of them -128, in a scalar.
  Operand getWeights, getInputs;
  /// In magnitude.
  int64_t largestDigit;
  bool hasSignedDigits, sharesInputs;
};

/// Vectors have eight 32-bit lanes; LLVM halves them for a narrower machine.
class CpuTraits : public Traits {
public:
  /// An i32 in each lane, for each dot product.
  virtual Exprs multiply(const Dots &dots) const = 0;

  /// Gives `vector` back, and keeps later loads after it. LLVM would otherwise
  /// load all that a long run of sums needs first, and spill it.
  virtual Expr keepInOrder(Expr vector) const { return vector; }
};

/// The generator keeps a reference to `traits`.
std::unique_ptr<Generator> makeCpuGenerator(const CpuTraits &traits);

} // namespace llmc::compiler
