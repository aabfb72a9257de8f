// Integer dot products on x86.

#include "targets/x86/X86Traits.h"

using namespace llmc::compiler;
using namespace llmc::targets;
using llvm::ArrayRef;

static Expr asBytes(Expr words) {
  return bitcast(words, vectorOf(32, integer(8)));
}

Expr BaselineTraits::dotQuads(ArrayRef<Expr> weights, int64_t,
                              ArrayRef<Expr> inputs) const {
  // The even and the odd bytes of four words, widened to 16 bits.
  auto widen = [](Expr words) -> std::array<Expr, 2> {
    Expr pairs = bitcast(words, vectorOf(8, integer(16)));
    return {shiftRightSigned(pairs << 8, 8), shiftRightSigned(pairs, 8)};
  };
  std::array<Expr, 2> halves = {0, 0};
  for (auto [weight, input] : llvm::zip_equal(weights, inputs))
    for (auto [half, sum] : llvm::enumerate(halves))
      for (auto [a, b] :
           llvm::zip(widen(slice(weight, 4 * half, 4)), widen(splat(input, 4))))
        sum = intrinsic("llvm.x86.sse2.pmadd.wd", vectorOf(4, i32()), {a, b}) +
              sum;
  return pickLanes(halves[0], halves[1], {0, 1, 2, 3, 4, 5, 6, 7});
}

Expr Avx2Traits::dotQuads(ArrayRef<Expr> weights, int64_t digitBits,
                          ArrayRef<Expr> inputs) const {
  // vpmaddubsw adds two products into 16 bits. Widening costs a multiply, so as
  // many of those as cannot overflow are added first.
  bool isSigned = digitBits == 8;
  int64_t largest = isSigned ? 128 : (1 << digitBits) - 1;
  size_t run = INT16_MAX / (2 * largest * 127);

  Expr total = 0;
  for (size_t first = 0; first < weights.size(); first += run) {
    Expr pairs = 0;
    for (size_t i = first; i < std::min(first + run, weights.size()); ++i) {
      Expr weight = asBytes(weights[i]), input = asBytes(splat(inputs[i], 8));
      // The instruction takes its first operand as unsigned.
      if (isSigned) {
        input = intrinsic("llvm.x86.avx2.psign.b", input.getType(),
                          {input, weight});
        weight = intrinsic("llvm.x86.avx2.psign.b", input.getType(),
                           {weight, weight});
      }
      pairs = intrinsic("llvm.x86.avx2.pmadd.ub.sw", vectorOf(16, integer(16)),
                        {weight, input}) +
              pairs;
    }
    total = intrinsic("llvm.x86.avx2.pmadd.wd", vectorOf(8, i32()),
                      {pairs, Expr(1).as(pairs.getType())}) +
            total;
  }
  return total;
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
