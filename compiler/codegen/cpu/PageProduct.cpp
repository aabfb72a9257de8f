// Keeps a tile of sums in registers while a page streams past.

#include "compiler/codegen/cpu/PageProduct.h"

#include <numeric>

using namespace mlir;

namespace llmc::compiler::cpu {

using kernel::pageTokens;

/// A vector of lines as f32. With 4 bits, odd vectors are the high nibbles.
static Expr loadLines(const PageProduct &page, Expr address, int64_t vector) {
  static_assert(lanes == CacheLayout::nibbleDistance);
  int64_t bits = page.layout.bits;
  if (bits == 16)
    return page.traits.extendHalf(load(vectorOf(lanes, integer(16)), address));
  Expr codes = signExtend(load(vectorOf(lanes, integer(8)), address), i32());
  if (bits == 4)
    codes = vector % 2 ? shiftRightSigned(codes, 4)
                       : shiftRightSigned(codes << 28, 28);
  return convert(codes, f32());
}

/// Adds an outer product to `sums`. The shorter operand stays in registers, and
/// the longer passes through one.
static void addOuterProduct(const CpuTraits &traits,
                            MutableArrayRef<Variable> sums, int64_t vectors,
                            function_ref<Expr(int64_t row)> loadRow,
                            function_ref<Expr(int64_t vector)> loadVector) {
  int64_t rows = sums.size() / vectors;
  bool keepsRows = rows < vectors;
  Exprs kept;
  for (int64_t i = 0; i < std::min(rows, vectors); ++i)
    kept.push_back(keepsRows ? loadRow(i) : loadVector(i));
  for (int64_t j = 0; j < std::max(rows, vectors); ++j) {
    Expr passing = keepsRows ? loadVector(j) : loadRow(j);
    for (auto [i, factor] : llvm::enumerate(kept)) {
      Variable &sum = sums[keepsRows ? i * vectors + j : j * vectors + i];
      sum = traits.keepInOrder(multiplyAdd(factor, passing, sum));
    }
  }
}

void PageProduct::emit(int64_t rows, Matrix input, Expr depth,
                       Matrix output) const {
  constexpr int64_t cacheLine = 64;
  bool isKeys = layout.holdsKeys;
  int64_t lines = isKeys ? pageTokens : layout.dimensions;
  int64_t width = std::gcd(lines, (2 * rows <= mostRows ? 4 : 2) * lanes);
  int64_t vectors = width / lanes, stepBytes = width * layout.bits / 8;
  int64_t turn = std::max<int64_t>(cacheLine / stepBytes, 4);
  auto getOffset = [&](Expr line, Expr step) {
    return isKeys ? layout.getOffset(line, step) : layout.getOffset(step, line);
  };

  if (layout.isQuantized)
    prefetch(upcoming + layout.scalesOffset);
  loop(0, Expr(lines).as(integer(64)), width, [&](Expr firstLine) {
    auto getSumAddress = [&](int64_t number) {
      return output.at(0, firstLine) +
             (number / vectors * output.columns + number % vectors * lanes) * 4;
    };
    SmallVector<Variable> sums;
    for (int64_t i = 0; i < rows * vectors; ++i)
      sums.emplace_back(isKeys
                            ? splat(0.0, lanes)
                            : load(vectorOf(lanes, f32()), getSumAddress(i)));
    auto takeSteps = [&](Expr first, int64_t count) {
      Matrix factors = {input.at(0, first), input.columns};
      Expr codes = head + getOffset(firstLine, first);
      for (int64_t step = 0; step < count; ++step)
        addOuterProduct(
            traits, sums, vectors,
            [&](int64_t row) { return load(f32(), factors.at(row, step)); },
            [&](int64_t vector) {
              return loadLines(*this, codes + getOffset(vector * lanes, step),
                               vector);
            });
    };

    Expr end = wide(depth).as(integer(64)), whole = end / turn * turn;
    Expr ahead = upcoming + firstLine * (layout.scalesOffset / lines);
    loop(0, whole, turn, [&](Expr first) {
      for (int64_t byte = 0; byte < turn * stepBytes; byte += cacheLine)
        prefetch(ahead + first * stepBytes + byte);
      takeSteps(first, turn);
    });
    loop(whole, end, 1, [&](Expr step) { takeSteps(step, 1); });
    for (auto [i, sum] : llvm::enumerate(sums))
      store(sum, getSumAddress(i));
  });
}

Expr PageProduct::loadScales() const {
  return traits.extendHalf(
      load(vectorOf(pageTokens, integer(16)), head + layout.scalesOffset));
}

} // namespace llmc::compiler::cpu
