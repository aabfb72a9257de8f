// Matmul on a CPU.
//
// It keeps a few unpacked weights in registers and streams the tokens past
// them, adding to sums that stay in the L1 cache. So weights are unpacked once
// for a whole tile of tokens with no buffer, and any number of tokens costs
// just its share.

#include "compiler/codegen/cpu/Panel.h"

using namespace mlir;

namespace llmc::compiler::cpu {
namespace {

using kernel::blockSize;

constexpr int64_t vectorBytes = lanes * 4, rowBytes = streams * vectorBytes;

/// A token's block of inputs, and its row of sums.
struct Token {
  Expr inputs, sums;
};

class MatMul {
public:
  MatMul(const Frame &frame, const CpuTraits &traits, kernel::ProductOp op,
         Tile tile, Expr sums)
      : frame(frame), traits(traits), blocks(op.getInput()),
        weights(frame, op, tile), inputs(op.getInput().getType()), tile(tile),
        sums(sums) {}

  void emit() const;

private:
  void addIntegers(Expr block, Expr stream, int64_t first) const;
  void addFloats(Expr block, Expr firstStream) const;

  /// Gives `together` tokens at a time, a power of two; and then the rest.
  void forTokens(Expr block, int64_t together,
                 function_ref<void(ArrayRef<Token>)> body) const;

  const Frame &frame;
  const CpuTraits &traits;
  Value blocks;
  Panel weights;
  BlocksLayout inputs;
  Tile tile;
  Expr sums;
};

} // namespace

void MatMul::emit() const {
  loop(tile.tokens * streams, [&](Expr index) {
    store(splat(0.0, lanes), sums + index * vectorBytes);
  });
  loop(Expr(weights.layout.blocks).as(integer(64)), [&](Expr block) {
    for (const WeightLayout::FactorPlane &plane : weights.layout.factors)
      weights.prefetchFactor(plane, block);
    if (inputs.isInteger)
      return loop(streams, [&](Expr stream) {
        weights.prefetchCodes(stream, block);
        for (int64_t first = 0; first < blockSize;
             first += weights.layout.getGroupColumns())
          addIntegers(block, stream, first);
      });
    loop(streams / 2, [&](Expr pair) { addFloats(block, pair * 2); });
  });
}

void MatMul::forTokens(Expr block, int64_t together,
                       function_ref<void(ArrayRef<Token>)> body) const {
  Variable input(frame.getBlockAddress(blocks, tile.firstToken, block)),
      row(sums);
  Expr left = tile.tokens;
  for (int64_t count = together; count > 0; count /= 2) {
    loop(left / count, [&](Expr) {
      SmallVector<Token> tokens;
      for (int64_t i = 0; i < count; ++i)
        tokens.push_back({input + i * inputs.blockBytes, row + i * rowBytes});
      body(tokens);
      input = input + count * inputs.blockBytes;
      row = row + count * rowBytes;
    });
    left = left % count;
  }
}

/// The digits of the group of columns from `first` on stay in registers.
void MatMul::addIntegers(Expr block, Expr stream, int64_t first) const {
  Record record = weights.getRecord(stream, block);
  std::array<Expr, WeightLayout::quads> digits;
  for (int64_t quad : weights.listQuads(first))
    digits[quad] = record.getDigits(quad);
  Factors factors = weights.getFactors(stream, block * blockSize + first);
  Expr base = factors.base.isNull()
                  ? Expr()
                  : factors.base * (1 / BlocksLayout::sumFactor);
  int64_t sumOffset =
      inputs.getSumOffset(first, weights.layout.getGroupColumns());

  // Fewer than four sums at a time leave the multipliers waiting.
  forTokens(block, 4, [&](ArrayRef<Token> tokens) {
    Exprs dots = traits.multiply(weights.describeDots(
        std::ssize(tokens), first,
        [&](int64_t, int64_t quad) { return digits[quad]; },
        [&](int64_t token, int64_t quad) {
          return load(i32(), tokens[token].inputs + 4 * quad);
        },
        /*sharesInputs=*/false));
    for (auto [token, dot] : llvm::zip_equal(tokens, dots)) {
      // Only the last step has to wait for the dot product.
      Expr address = token.sums + stream * vectorBytes;
      Expr sum = load(vectorOf(lanes, f32()), address);
      if (!base.isNull())
        sum = multiplyAdd(base, load(f32(), token.inputs + sumOffset), sum);
      Expr scale =
          factors.scale * load(f32(), token.inputs + inputs.scaleOffset);
      store(multiplyAdd(convert(dot, f32()), scale, sum), address);
    }
  });
}

/// Two streams share each input that is loaded, which keeps the multipliers
/// busy.
void MatMul::addFloats(Expr block, Expr firstStream) const {
  loop(WeightLayout::quads, [&](Expr quad) {
    std::array<Exprs, 2> values;
    for (auto [i, ofStream] : llvm::enumerate(values)) {
      // All at once, these would take up the buffers that other misses need.
      weights.prefetchCodes(firstStream + i, block + 1, quad,
                            WeightLayout::quads);
      Record record = weights.getRecord(firstStream + i, block);
      Factors factors =
          weights.getFactors(firstStream + i, block * blockSize + quad * 4);
      for (int64_t inQuad = 0; inQuad < 4; ++inQuad)
        ofStream.push_back(factors.apply(record.getDigit(quad, inQuad)));
    }
    forTokens(block, 2, [&](ArrayRef<Token> tokens) {
      for (Token token : tokens) {
        Exprs quadInputs;
        for (int64_t inQuad = 0; inQuad < 4; ++inQuad)
          quadInputs.push_back(
              load(f32(), token.inputs + quad * 16 + inQuad * 4));
        for (auto [i, ofStream] : llvm::enumerate(values)) {
          Expr address = token.sums + (firstStream + i) * vectorBytes;
          Expr sum = load(vectorOf(lanes, f32()), address);
          for (auto [value, factor] : llvm::zip_equal(ofStream, quadInputs))
            sum = multiplyAdd(value, factor, sum);
          store(sum, address);
        }
      }
    });
  });
}

void emitMatMul(Frame &frame, const CpuTraits &traits, kernel::ProductOp op,
                Tile tile, Expr sums) {
  MatMul(frame, traits, op, tile, sums).emit();
}

} // namespace llmc::compiler::cpu
