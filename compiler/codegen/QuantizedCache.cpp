// A Hadamard transform, and the kernel that quantizes a head at a time.

#include "compiler/codegen/QuantizedCache.h"

#include "compiler/codegen/Attention.h"
#include "compiler/codegen/Math.h"

#include <numeric>

using namespace mlir;

namespace llmc::compiler {

/// No more than a wave holds at four dimensions a lane.
int64_t getSpreadSpan(int64_t dimensions) { return std::gcd(dimensions, 128); }

/// The values of the dimensions that differ from these in the bit `distance`.
static Expr getPartners(const Team &team, Expr values, int64_t distance) {
  int64_t count = values.getLanes();
  Exprs partners;
  for (int64_t i = 0; i < count; ++i)
    partners.push_back(distance < count
                           ? values[i ^ distance]
                           : team.exchange(values[i], distance / count));
  return makeVector(partners);
}

Expr spreadOutliers(const Team &team, Expr values, Expr dimension,
                    int64_t dimensions) {
  int64_t span = getSpreadSpan(dimensions), count = values.getLanes();
  Expr index = iota(count) | (dimension & (span - count));
  auto negateIf = [](Expr bits, double size) {
    return choose(equal(bits, 0), size, -size);
  };
  // The transform alone would gather equal channels into one outlier. These
  // signs, Rudin and Shapiro's, are far from every row of its matrix.
  Expr pairs = intrinsic("llvm.ctpop", index.getType(), {index & index >> 1});
  values = values * negateIf(pairs & 1, 1 / std::sqrt(span));
  for (int64_t distance = 1; distance < span; distance *= 2)
    values = multiplyAdd(values, negateIf(index & distance, 1),
                         getPartners(team, values, distance));
  return values;
}

namespace {

/// Stores one head of one token.
class HeadStore {
public:
  HeadStore(Frame &frame, const Team &team, int64_t threads,
            kernel::AppendOp op, Expr token, Expr column)
      : frame(frame), team(team), threads(threads), layout(op.getType()),
        headSize(op.getType().getHeadSize()),
        chunk(threads == 1 ? getSpreadSpan(layout.dimensions)
                           : team.getChunk()),
        input(frame.getRowAddress(op.getInput(), token) + column * 4),
        slot(frame, op, frame.loadIndex(op.getSlots(), token),
             column / headSize) {
    if (layout.holdsKeys)
      spread = frame.allocate(layout.dimensions * 4);
  }

  void emit() const { storeCodes(storeScale(measure())); }

private:
  Expr measure() const;
  Expr storeScale(Expr largest) const;
  void storeCodes(Expr scale) const;

  Frame &frame;
  const Team &team;
  const int64_t threads;
  const CacheLayout layout;
  const int64_t headSize, chunk;
  const Expr input;
  const CacheSlot slot;
  /// Keys between the two passes. A thread reads only what it wrote.
  Expr spread;
};

} // namespace

/// The largest magnitude, or NaN if there is one.
Expr HeadStore::measure() const {
  Variable largest(0);
  team.forEachChunk(layout.dimensions, chunk, [&](Expr dimension, Expr active) {
    Expr values = loadFromHead(input, headSize, dimension, chunk);
    if (layout.holdsKeys) {
      values = spreadOutliers(team, values, dimension, layout.dimensions);
      when(active, [&] { store(values, spread + dimension * 4); });
    }
    Expr own = reduce(toBits(values) & 0x7fffffff, maximum);
    largest = maximum(largest, choose(active, own, 0));
  });
  return fromBits(team.combineNeighbours(largest, threads, maximum));
}

/// Returns the scale as it is stored: rounded up, so that every code fits.
Expr HeadStore::storeScale(Expr largest) const {
  constexpr double largestHalf = 65504;
  double limit = (1 << (layout.bits - 1)) - 1;
  Expr exact = largest / limit;
  Expr bits = frame.traits.truncateToHalf(exact);
  bits = choose(frame.traits.extendHalf(bits) < exact, bits + 1, bits);
  Expr scale = frame.traits.extendHalf(bits);
  // A GPU widens the codes to f16, so the range is that of an f16 cache.
  bits = choose(scale * limit <= largestHalf, bits, halfNan);
  team.forEachChunk(1, 1, [&](Expr, Expr active) {
    when(active, [&] { slot.storeScale(bits); });
  });
  return scale;
}

void HeadStore::storeCodes(Expr scale) const {
  constexpr int64_t distance = CacheLayout::nibbleDistance;
  Expr inverse = choose(0 < scale, 1 / scale, 0);
  auto encode = [&](Expr dimension, int64_t count) {
    Expr values = layout.holdsKeys
                      ? load(vectorOf(count, f32()), spread + dimension * 4)
                      : loadFromHead(input, headSize, dimension, count);
    return roundToNearest(values * inverse).lowBits;
  };
  bool packs = layout.bits == 4;
  int64_t count = packs ? std::min(chunk, distance) : chunk;
  team.forEachChunk(
      layout.dimensions * layout.bits / 8, count, [&](Expr byte, Expr active) {
        when(active, [&] {
          Expr dimension = packs ? byte + byte / distance * distance : byte;
          Expr codes = encode(dimension, count);
          if (packs)
            codes = (codes & 0xf) | encode(dimension + distance, count) << 4;
          slot.storeElements(convert(codes, integer(8)), dimension);
        });
      });
}

void emitCacheStore(Frame &frame, const Team &team, int64_t threads) {
  frame.forEachTile(Frame::Neighbours::ShareTokens,
                    [&](kernel::SegmentOp segment, Tile tile) {
                      auto op = *segment.getOps<kernel::AppendOp>().begin();
                      loop(tile.tokens, [&](Expr token) {
                        HeadStore(frame, team, threads, op,
                                  tile.firstToken + token, tile.firstColumn)
                            .emit();
                      });
                    });
}

} // namespace llmc::compiler
