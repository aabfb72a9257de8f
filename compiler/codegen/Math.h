// Functions of floats, generated inline: a kernel links no library.

#pragma once

#include "compiler/codegen/Traits.h"
#include "dialects/llm/Llm.h"

namespace llmc::compiler {

/// Between f32 and its bits.
Expr toBits(Expr value);
Expr fromBits(Expr bits);

struct Rounded {
  Expr value;
  /// An i32 whose low 22 bits are those of the integer.
  Expr lowBits;
};
/// Ties go to even. The magnitude must be under 2^22.
Rounded roundToNearest(Expr value);

/// `terms` starts with the constant.
Expr evaluatePolynomial(llvm::ArrayRef<double> terms, Expr x);

/// f32 from the bits of a narrower float with an exponent of under 8 bits.
Expr extendSmallFloat(Expr bits, const llvm::fltSemantics &semantics);

/// f32 from a field that holds a `stored` value, as an integer of whole bytes.
Expr decodeField(const Traits &traits, Expr field, mlir::Type stored);

struct SineAndCosine {
  Expr sine, cosine;
};
/// Good to 1e-6 for angles up to two million.
SineAndCosine getSineAndCosine(Expr angle);

Expr activate(const Traits &traits, llm::Activation function, Expr x);

} // namespace llmc::compiler
