// Integer dot products on x86.

#include "targets/x86/X86Traits.h"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

using namespace llmc::compiler;
using namespace llmc::targets;
using llvm::ArrayRef;

static Expr asBytes(Expr words) {
  return bitcast(words, vectorOf(32, integer(8)));
}

Exprs BaselineTraits::multiply(const Dots &dots) const {
  // The even and the odd bytes of four words, widened to 16 bits.
  auto widen = [](Expr words) -> std::array<Expr, 2> {
    Expr pairs = bitcast(words, vectorOf(8, integer(16)));
    return {shiftRightSigned(pairs << 8, 8), shiftRightSigned(pairs, 8)};
  };
  Exprs totals;
  for (int64_t dot = 0; dot < dots.count; ++dot) {
    std::array<Expr, 2> halves = {0, 0};
    for (int64_t quad : dots.quads) {
      Expr weights = dots.getWeights(dot, quad),
           inputs = splat(dots.getInputs(dot, quad), 4);
      for (auto [half, sum] : llvm::enumerate(halves))
        for (auto [a, b] :
             llvm::zip(widen(slice(weights, 4 * half, 4)), widen(inputs)))
          sum =
              intrinsic("llvm.x86.sse2.pmadd.wd", vectorOf(4, i32()), {a, b}) +
              sum;
    }
    totals.push_back(pickLanes(halves[0], halves[1], {0, 1, 2, 3, 4, 5, 6, 7}));
  }
  return totals;
}

/// An empty instruction that LLVM must take to touch memory.
Expr Avx2Traits::keepInOrder(Expr vector) const {
  return mlir::LLVM::InlineAsmOp::create(
             FunctionScope::getBuilder(), vector.getType(), vector.getValue(),
             "", "=x,0",
             /*has_side_effects=*/true, /*is_align_stack=*/false,
             mlir::LLVM::TailCallKind::None, nullptr, nullptr)
      .getResult(0);
}

/// The sums of adjacent products, in 16 bits.
static Expr multiplyPairs(const Dots &dots, Expr weights, Expr inputs) {
  Expr first = asBytes(weights), second = asBytes(splat(inputs, 8));
  // The instruction takes its first operand as unsigned. Moving the signs to
  // the other side costs least if the first is shared, but -128 cannot be
  // negated.
  if (dots.hasSignedDigits) {
    if (dots.sharesInputs && dots.largestDigit < 128)
      std::swap(first, second);
    second =
        intrinsic("llvm.x86.avx2.psign.b", first.getType(), {second, first});
    first = intrinsic("llvm.x86.avx2.psign.b", first.getType(), {first, first});
  }
  return intrinsic("llvm.x86.avx2.pmadd.ub.sw", vectorOf(16, integer(16)),
                   {first, second});
}

Exprs Avx2Traits::multiply(const Dots &dots) const {
  // Widening costs a multiply, so as many pairs as cannot overflow are added
  // first.
  size_t run = INT16_MAX / (2 * std::max<int64_t>(dots.largestDigit, 1) * 127);
  Exprs totals(dots.count, 0), pairs(dots.count, 0);
  // Two quads at a time, which often come from one word.
  for (size_t first = 0; first < dots.quads.size(); first += 2) {
    ArrayRef<int64_t> quads = ArrayRef(dots.quads).slice(first, 2);
    auto read = [&](Dots::Operand operand, int64_t dot) {
      return std::array{operand(dot, quads[0]), operand(dot, quads[1])};
    };
    std::array inputs = read(dots.getInputs, 0);
    for (auto [dot, sum, total] : llvm::enumerate(pairs, totals)) {
      if (dot > 0 && !dots.sharesInputs)
        inputs = read(dots.getInputs, dot);
      for (auto [i, weights] : llvm::enumerate(read(dots.getWeights, dot))) {
        sum = keepInOrder(multiplyPairs(dots, weights, inputs[i]) + sum);
        if (size_t done = first + i + 1;
            done % run != 0 && done != dots.quads.size())
          continue;
        total =
            keepInOrder(intrinsic("llvm.x86.avx2.pmadd.wd", vectorOf(8, i32()),
                                  {sum, Expr(1).as(sum.getType())}) +
                        total);
        sum = 0;
      }
    }
  }
  return totals;
}

/// One instruction, where shifts take two.
Expr Avx2Traits::scaleByte(Expr pairs, Expr byte) const {
  if (pairs.getLanes() != 16 || !byte.getInteger())
    return Traits::scaleByte(pairs, byte);

  Expr factors = (128 << byte * 8).as(pairs.getType());
  return intrinsic("llvm.x86.avx2.pmadd.ub.sw", pairs.getType(),
                   {asBytes(factors), asBytes(pairs)});
}

Expr Avx2Traits::lookUp(ArrayRef<int32_t> codebook, Expr words) const {
  if (words.getLanes() != 8)
    return Traits::lookUp(codebook, words);
  // vpshufb looks within each half of the register.
  Exprs table;
  for (int i = 0; i < 32; ++i)
    table.push_back(Expr(codebook[i % 16]).as(integer(8)));
  Expr indices = asBytes(words);
  return bitcast(intrinsic("llvm.x86.avx2.pshuf.b", indices.getType(),
                           {makeVector(table), indices}),
                 words.getType());
}
