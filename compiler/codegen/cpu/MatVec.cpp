// Matvec on a CPU.
//
// One token cannot hide the decoding of factors, as a matmul's many do. So a
// row is taken in *spans* of a few blocks, and a factor that holds for a whole
// span is applied once, to the span's sum.

#include "compiler/codegen/cpu/Panel.h"

#include <numeric>

using namespace mlir;

namespace llmc::compiler::cpu {
namespace {

using kernel::blockSize;

constexpr double perSum = 1 / BlocksLayout::sumFactor;

/// Products of some of a format's factors. Each is null if there are none.
struct Terms {
  Expr scale, zero, offset;
};

/// One for each stream.
using Sums = SmallVector<Variable, streams>;

class MatVec {
public:
  MatVec(Frame &frame, const CpuTraits &traits, kernel::ProductOp op,
         Tile tile);

  void emit(Expr sums);

private:
  Terms readTerms(int64_t stream, Expr column, bool ofSpan) const;
  void addIntegers(Sums &sums, Expr block) const;
  void addFloats(Sums &sums, Expr block) const;
  void addInputs(Sums &sums, Expr block, Expr Terms::*term) const;
  void addSpan(Expr firstBlock, int64_t blocks, Expr sums) const;
  /// Float inputs have no sums to meet zeros and offsets with, so they defer
  /// only the scales of float codes.
  bool defersFactors() const {
    return inputs.isInteger ||
           (!weights.layout.format.hasIntegerCodes() &&
            llvm::all_of(weights.layout.factors, [&](const auto &plane) {
              return holdsForSpan(plane);
            }));
  }
  Expr getInputSum(Expr block, int64_t first) const {
    int64_t columns = weights.layout.getGroupColumns();
    return splat(
        load(f32(), getInput(block) + inputs.getSumOffset(first, columns)),
        lanes);
  }
  bool holdsForSpan(const WeightLayout::FactorPlane &plane) const {
    return plane.factor.getColumns() % (span * blockSize) == 0;
  }
  int64_t getStagedBytes() const { return 2 * weights.layout.recordBytes; }
  Expr getInput(Expr block) const {
    return frame.getBlockAddress(input, tile.firstToken, block);
  }

  const Frame &frame;
  const CpuTraits &traits;
  Value input;
  BlocksLayout inputs;
  Panel weights;
  Tile tile;
  /// Where FP8 codes wait as f16; null for other codes.
  Expr staged;
  /// In blocks.
  int64_t span = 0;
};

} // namespace

static Expr times(Expr value, Expr factor) {
  return factor.isNull() ? value : value.isNull() ? factor : value * factor;
}

/// `sum + value * factor`, where a null sum is 0 and a null factor is 1.
static Expr accumulate(Expr sum, Expr value, Expr factor) {
  if (sum.isNull())
    return times(value, factor);
  return factor.isNull() ? sum + value : multiplyAdd(value, factor, sum);
}

MatVec::MatVec(Frame &frame, const CpuTraits &traits, kernel::ProductOp op,
               Tile tile)
    : frame(frame), traits(traits), input(op.getInput()),
      inputs(op.getInput().getType()), weights(frame, op, tile), tile(tile) {
  for (const WeightLayout::FactorPlane &plane : weights.layout.factors)
    if (plane.factor.getColumns() > blockSize &&
        plane.factor.getColumns() % blockSize == 0)
      span = std::gcd(span, plane.factor.getColumns() / blockSize);
  if (span == 0)
    span = inputs.blocks;
  if (isa<Float8E4M3FNType>(weights.layout.format.getCode()))
    staged = frame.allocate(streams * getStagedBytes());
}

Terms MatVec::readTerms(int64_t stream, Expr column, bool ofSpan) const {
  llm::QuantAttr format = weights.layout.format;
  size_t scales = format.getScales().size();
  Terms terms;
  for (auto [index, plane] : llvm::enumerate(weights.layout.factors)) {
    Expr &term = index < scales                        ? terms.scale
                 : index == scales && format.getZero() ? terms.zero
                                                       : terms.offset;
    if (defersFactors() && holdsForSpan(plane) == ofSpan)
      term = times(term, weights.getFactor(index, stream, column));
  }
  return terms;
}

/// Leaves out the offsets, and the factors that hold for the span.
void MatVec::addIntegers(Sums &sums, Expr block) const {
  int64_t columns = weights.layout.getGroupColumns(),
          bias = weights.layout.getCodeBias();
  for (int64_t first = 0; first < blockSize; first += columns) {
    Exprs dots = traits.multiply(weights.describeDots(
        streams, first,
        [&](int64_t stream, int64_t quad) {
          return weights.getRecord(stream, block).getDigits(quad);
        },
        [&](int64_t, int64_t quad) {
          return load(i32(), getInput(block) + 4 * quad);
        },
        /*sharesInputs=*/true));
    Expr scale = load(f32(), getInput(block) + inputs.scaleOffset);
    for (auto [stream, sum] : llvm::enumerate(sums)) {
      Terms terms =
          readTerms(stream, block * blockSize + first, /*ofSpan=*/false);
      Expr dot = convert(dots[stream], f32()), correction;
      if (!terms.zero.isNull())
        correction =
            getInputSum(block, first) * ((terms.zero + bias) * -perSum);
      else if (bias != 0)
        correction = getInputSum(block, first) * (bias * -perSum);
      sum = correction.isNull() && terms.scale.isNull()
                ? multiplyAdd(dot, scale, sum)
                : accumulate(sum, accumulate(correction, dot, scale),
                             terms.scale);
    }
  }
}

/// Adds the sums of the inputs, times one of each group's terms.
void MatVec::addInputs(Sums &sums, Expr block, Expr Terms::*term) const {
  for (int64_t first = 0; first < blockSize;
       first += weights.layout.getGroupColumns())
    for (auto [stream, sum] : llvm::enumerate(sums))
      sum = accumulate(
          sum, getInputSum(block, first),
          readTerms(stream, block * blockSize + first, /*ofSpan=*/false).*term);
}

void MatVec::addFloats(Sums &sums, Expr block) const {
  // f16 converts twice as fast from memory as from a register.
  if (!staged.isNull())
    loop(streams, [&](Expr stream) {
      weights.getRecord(stream, block)
          .stageHalves(staged + stream * getStagedBytes());
    });
  // A second sum for each stream halves the wait for the last addition.
  Exprs others(streams);
  std::array<Factors, streams> factors;
  for (int64_t quad = 0; quad < WeightLayout::quads; ++quad) {
    // Floats are long, so their prefetches are spread over the block.
    for (int64_t stream = 0; stream < streams; ++stream)
      weights.prefetchCodes(stream, block, quad, WeightLayout::quads);
    Exprs values;
    for (int64_t i = 0; i < 4; ++i)
      values.push_back(load(f32(), getInput(block) + (quad * 4 + i) * 4));
    for (auto [stream, sum, other] : llvm::enumerate(sums, others)) {
      if (!defersFactors() && quad * 4 % weights.layout.getGroupColumns() == 0)
        factors[stream] =
            weights.getFactors(stream, block * blockSize + quad * 4);
      Record record = weights.getRecord(stream, block);
      for (auto [i, value] : llvm::enumerate(values)) {
        Expr weight = factors[stream].apply(
            staged.isNull() ? record.getDigit(quad, i)
                            : record.getStagedDigit(
                                  staged + stream * getStagedBytes(), quad, i));
        if (i % 2)
          other = accumulate(other, weight, value);
        else
          sum = accumulate(sum, weight, value);
      }
      sum = traits.keepInOrder(sum);
      other = traits.keepInOrder(other);
    }
  }
  for (auto [sum, other] : llvm::zip_equal(sums, others))
    sum = sum + other;
}

void MatVec::addSpan(Expr firstBlock, int64_t blocks, Expr sums) const {
  auto sumOverBlocks = [&](function_ref<void(Sums &, Expr block)> add) {
    Sums totals;
    for (int64_t stream = 0; stream < streams; ++stream)
      totals.emplace_back(splat(0.0, lanes));
    loop(firstBlock, firstBlock + blocks, 1,
         [&](Expr block) { add(totals, block); });
    return Exprs(totals.begin(), totals.end());
  };
  auto sumInputsTimes = [&](Expr Terms::*term) {
    return sumOverBlocks(
        [&](Sums &totals, Expr block) { addInputs(totals, block, term); });
  };
  auto prefetchFactors = [&](Expr block, bool ofSpan) {
    for (const WeightLayout::FactorPlane &plane : weights.layout.factors)
      if (holdsForSpan(plane) == ofSpan)
        weights.prefetchFactor(plane, block);
  };
  prefetchFactors(firstBlock, /*ofSpan=*/true);
  Exprs products = sumOverBlocks([&](Sums &totals, Expr block) {
    if (inputs.isInteger)
      for (int64_t stream = 0; stream < streams; ++stream)
        weights.prefetchCodes(stream, block);
    prefetchFactors(block, /*ofSpan=*/false);
    inputs.isInteger ? addIntegers(totals, block) : addFloats(totals, block);
  });
  Exprs offsets, zeros;
  if (defersFactors() && !weights.layout.format.getOffsets().empty())
    offsets = sumInputsTimes(&Terms::offset);
  if (!readTerms(0, firstBlock * blockSize, true).zero.isNull())
    zeros = sumInputsTimes(&Terms::scale);
  for (int64_t stream = 0; stream < streams; ++stream) {
    Terms terms = readTerms(stream, firstBlock * blockSize, /*ofSpan=*/true);
    Expr address = sums + stream * (lanes * 4), product = products[stream];
    if (!zeros.empty())
      product = accumulate(product, zeros[stream], terms.zero * -perSum);
    Expr sum =
        accumulate(load(product.getType(), address), product, terms.scale);
    if (!offsets.empty())
      sum = accumulate(sum, offsets[stream], times(terms.offset, perSum));
    store(sum, address);
  }
}

void MatVec::emit(Expr sums) {
  store(splat(0.0, blockSize), sums);
  int64_t spans = inputs.blocks / span, rest = inputs.blocks % span;
  loop(Expr(spans).as(integer(64)),
       [&](Expr number) { addSpan(number * span, span, sums); });
  if (rest != 0)
    addSpan(Expr(spans * span).as(integer(64)), rest, sums);
}

void emitMatVec(Frame &frame, const CpuTraits &traits, kernel::ProductOp op,
                Tile tile, Expr sums) {
  MatVec(frame, traits, op, tile).emit(sums);
}

} // namespace llmc::compiler::cpu
