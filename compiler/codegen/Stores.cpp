// Stores rows, quantizes blocks and writes the cache.

#include "compiler/codegen/Stores.h"

#include "compiler/codegen/Attention.h"
#include "compiler/codegen/Math.h"

#include <numeric>

using namespace mlir;

namespace llmc::compiler {

using kernel::blockSize;

Expr Chunk::dropSurplus(Expr values, int64_t columns) const {
  if (columns % blockSize == 0)
    return values;
  return choose(iota(width) + column < columns, values, 0);
}

/// The sums of the block's first and last 16 values. They are right in the
/// thread that holds the block's first column.
static std::pair<Expr, Expr> sumHalves(const Team &team, Expr values) {
  constexpr int64_t half = blockSize / 2;
  if (values.getLanes() == blockSize)
    return {reduce(slice(values, 0, half), add),
            reduce(slice(values, half, half), add)};
  int64_t threads = half / values.getLanes();
  Expr own = team.combineNeighbours(reduce(values, add), threads, add);
  return {own, team.exchange(own, threads)};
}

static void storeBlocks(const Frame &frame, const Team &team,
                        kernel::QuantizeOp op, Chunk chunk, Expr values) {
  BlocksLayout layout(op.getType());
  Expr codes = chunk.dropSurplus(values, op.getType().getWidth());
  Expr trailer;
  if (layout.isScaled) {
    // Compared as integers, a NaN is the largest, and so reaches the scale.
    Expr largest = fromBits(
        team.combineNeighbours(reduce(toBits(codes) & 0x7fffffff, maximum),
                               blockSize / chunk.width, maximum));
    double limit = layout.isInteger ? 127 : 1024;
    Expr scale = largest / limit;
    codes = codes * choose(1e-30 < largest, limit / largest, 0);
    if (layout.isInteger) {
      Rounded rounded = roundToNearest(codes);
      auto [low, high] = sumHalves(team, rounded.value);
      Expr factor = scale * BlocksLayout::sumFactor;
      trailer = makeVector(
          {scale, (low + high) * factor, low * factor, high * factor});
      codes = convert(rounded.lowBits, integer(8));
    } else {
      trailer = splat(scale, 4);
      codes = frame.traits.truncateToHalf(codes);
    }
  }

  BlockAddress block =
      frame.locateBlock(op, chunk.token, chunk.column / blockSize);
  Expr inBlock = chunk.column % blockSize;
  when(chunk.active, [&] {
    store(codes, block.codes + inBlock * layout.codeBytes);
    when(layout.isScaled ? equal(inBlock, 0) : false, [&] {
      store(slice(trailer, 0, 2), block.scaleAndSum);
      store(slice(trailer, 2, 2), block.halfSums);
    });
  });
}

static void storeCache(const Frame &frame, kernel::AppendOp op, Chunk chunk,
                       Expr values) {
  int64_t headSize = op.getType().getHeadSize();
  Expr slot = frame.loadIndex(op.getSlots(), chunk.token);
  Expr halves = roundForAttention(frame.traits, values);

  // A piece lies in one head.
  int64_t piece = std::gcd(chunk.width, headSize);
  for (int64_t first = 0; first < chunk.width; first += piece) {
    Expr column = chunk.column + first;
    when(chunk.active & (column < kernel::getColumns(op)), [&] {
      CacheSlot(frame, op, slot, column / headSize)
          .storeElements(slice(halves, first, piece), column % headSize);
    });
  }
}

void storeChunk(const Frame &frame, const Team &team, Value output, Chunk chunk,
                Expr values) {
  if (auto quantize = output.getDefiningOp<kernel::QuantizeOp>())
    return storeBlocks(frame, team, quantize, chunk, values);
  if (auto append = output.getDefiningOp<kernel::AppendOp>())
    return storeCache(frame, append, chunk, values);
  when(chunk.active, [&] {
    store(values, frame.getRowAddress(output, chunk.token) + chunk.column * 4);
  });
}

} // namespace llmc::compiler
