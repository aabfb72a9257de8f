// Tasks, pages and splits of attention.

#include "compiler/codegen/Attention.h"

#include "compiler/codegen/Math.h"
#include "compiler/codegen/QuantizedCache.h"

#include <numbers>
#include <numeric>

using namespace mlir;

namespace llmc::compiler {

namespace {
/// Splits are whole pages, all as long as the first but for the last.
struct Splits {
  Splits(Expr firstPosition, Expr lastPosition, std::optional<uint64_t> window,
         int64_t most)
      : firstPage(window ? maximum(firstPosition - (*window - 1), 0) /
                               kernel::pageTokens
                         : 0),
        pages(lastPosition / kernel::pageTokens + 1 - firstPage),
        length(ceilDivide(pages, most)) {}

  Expr firstPage, pages, length;
};
} // namespace

Expr roundForAttention(const Traits &traits, Expr values) {
  Expr halves = traits.truncateToHalf(values);
  return choose(equal(halves & 0x7fff, 0x7c00), halfNan, halves);
}

Expr loadFromHead(Expr start, int64_t headSize, Expr dimension, int64_t count) {
  int64_t run = std::gcd(headSize, count);
  Exprs values;
  for (int64_t i = 0; i < count; i += run) {
    Expr first = dimension + i;
    Expr loaded =
        load(vectorOf(run, f32()), start + minimum(first, headSize - run) * 4);
    loaded = choose(first < headSize, loaded, splat(0.0, run));
    if (run == count)
      return loaded;
    for (int64_t lane = 0; lane < run; ++lane)
      values.push_back(loaded[lane]);
  }
  return makeVector(values);
}

static Expr getHeadAddress(const Frame &frame, Value cache, Expr page,
                           Expr head) {
  auto type = cast<kernel::CacheType>(cache.getType());
  Expr start = frame.getAddress(cache) + wide(page) * type.getStride();
  return start + head * CacheLayout(type).headBytes;
}

CacheSlot::CacheSlot(const Frame &frame, kernel::AppendOp op, Expr slot,
                     Expr head)
    : layout(op.getType()),
      start(getHeadAddress(frame, op, slot / kernel::pageTokens, head)),
      token(slot % kernel::pageTokens) {}

void CacheSlot::storeElements(Expr elements, Expr dimension) const {
  Expr first = start + layout.getOffset(token, dimension);
  int64_t run = std::gcd(elements.getLanes(), layout.getRun());
  for (int64_t i = 0; i < elements.getLanes(); i += run)
    store(slice(elements, i, run), first + layout.getOffset<int64_t>(0, i));
}

void CacheSlot::storeScale(Expr bits) const {
  store(bits, start + layout.scalesOffset + token * CacheLayout::halfBytes);
}

AttentionTask::AttentionTask(const Frame &frame)
    : op(kernel::FusedOp(frame.fused).getAttend()),
      heads(frame.schedule.getColumns() / op.getHeadSize()),
      headSize(op.getHeadSize()), frame(frame) {
  int64_t tiles = frame.schedule.getTiles(), groups = op.getHeads() / heads;
  firstHead = frame.task % groups * heads;
  part = frame.task % tiles / groups;
  tile.firstColumn = firstHead * headSize;

  kernel::PartialsType partials = op.getPartials();
  if (partials) {
    tile.firstToken = frame.task / tiles;
    tile.tokens = 1;
  } else {
    // Later tokens see more keys, so their tasks start first.
    Expr number = (frame.tasks - 1 - frame.task) / tiles;
    Expr skipped = part * frame.schedule.getTokens();
    Expr first = frame.loadIndex(op.getQueryTiles(), number * 2);
    Expr left = frame.loadIndex(op.getQueryTiles(), number * 2 + 1) - skipped;
    hasWork = 0 < left;
    tile.firstToken = choose(hasWork, first + skipped, first);
    tile.tokens = minimum(left, frame.schedule.getTokens());
  }
  pageList = frame.loadIndex(op.getPageLists(), tile.firstToken);
  firstPosition = frame.loadIndex(op.getPositions(), tile.firstToken);
  lastPosition = firstPosition + (tile.tokens - 1);

  Splits splits(firstPosition, lastPosition, op.getWindow(),
                partials ? partials.getSplits() : 1);
  firstPage = (partials ? part * splits.length : 0) + splits.firstPage;
  endPage = minimum(firstPage + splits.length, splits.pages + splits.firstPage);
  if (partials)
    hasWork = firstPage < endPage;
}

Expr AttentionTask::getHead(Value cache, Expr index) const {
  Expr page = frame.loadIndex(op.getPageTable(), pageList + index);
  return getHeadAddress(frame, cache, page, firstHead / op.getGroup());
}

Expr AttentionTask::loadQuery(Expr token, Expr head, Expr dimension,
                              int64_t count) const {
  Expr row = frame.getRowAddress(
      op.getQuery(), tile.firstToken + minimum(token, tile.tokens - 1));
  Expr start = row + (firstHead + head) * (headSize * 4);
  return loadFromHead(start, headSize, dimension, count) *
         (op.getScale().convertToFloat() * std::numbers::log2e);
}

Expr AttentionTask::matchKeys(const Team &team, Expr query,
                              Expr dimension) const {
  if (!op.getKeys().getType().isQuantized())
    return query;
  return spreadOutliers(team, query, dimension, CacheLayout::padHead(headSize));
}

Expr AttentionTask::needsFinish(Expr start) const {
  if (op.getCap())
    return true;
  Expr isEdge = firstPosition < start + (kernel::pageTokens - 1);
  if (std::optional<uint64_t> window = op.getWindow())
    isEdge = isEdge | (*window <= lastPosition - start);
  return isEdge;
}

Expr AttentionTask::finishScores(Expr scores, Expr distance) const {
  if (std::optional<APFloat> cap = op.getCap()) {
    double limit = cap->convertToFloat() * std::numbers::log2e;
    scores =
        activate(frame.traits, llm::Activation::Tanh, scores * (1 / limit)) *
        limit;
  }
  Expr isVisible = 0 <= distance;
  if (std::optional<uint64_t> window = op.getWindow())
    isVisible = isVisible & (distance < *window);
  return choose(isVisible, scores, maskedScore);
}

Expr AttentionTask::getPartialsAddress(Expr head) const {
  PartialsLayout layout(op.getPartials());
  Expr row = frame.getRowAddress(op, tile.firstToken);
  Expr splits = row + (firstHead + head) * layout.headBytes;
  return splits + part * layout.splitBytes;
}

void AttentionTask::storeSoftmax(Expr head, Expr largest, Expr sum) const {
  PartialsLayout layout(op.getPartials());
  store(largest, getPartialsAddress(head) + layout.maximumOffset);
  store(sum, getPartialsAddress(head) + layout.sumOffset);
}

Expr mergeSplits(const Frame &frame, kernel::MergeOp op, Expr token,
                 Expr column, int64_t width) {
  kernel::PartialsType type = op.getPartials().getType();
  PartialsLayout layout(type);
  Expr head = minimum(column / type.getHeadSize(), type.getHeads() - 1);
  Expr row = frame.getRowAddress(op.getPartials(), token);
  Expr start = row + head * layout.headBytes;
  Expr position = frame.loadIndex(op.getPositions(), token);
  Splits splits(position, position, op.getWindow(), type.getSplits());
  Expr count = ceilDivide(splits.pages, splits.length);

  Variable largest(maskedScore), total(0.0), values(splat(0.0, width));
  // Several splits a turn, so that their loads wait together.
  int64_t turn = std::min<int64_t>(type.getSplits(), 8);
  loop(0, count, turn, [&](Expr first) {
    Exprs addresses, scores;
    Expr next = largest;
    for (int64_t i = 0; i < turn; ++i) {
      addresses.push_back(start +
                          minimum(first + i, count - 1) * layout.splitBytes);
      Expr score = load(f32(), addresses.back() + layout.maximumOffset);
      scores.push_back(choose(first + i < count, score, maskedScore));
      next = maximum(next, scores.back());
    }
    Expr fade = frame.traits.exp2(largest - next);
    largest = next;
    total = total * fade;
    values = values * fade;
    for (auto [address, score] : llvm::zip(addresses, scores)) {
      Expr weight = frame.traits.exp2(score - next);
      Expr sum = load(f32(), address + layout.sumOffset);
      Expr part = load(vectorOf(width, f32()),
                       address + column % type.getHeadSize() * 4);
      total = multiplyAdd(sum, weight, total);
      values = multiplyAdd(part, weight, values);
    }
  });
  Expr inverse = 1 / total;
  return values * inverse;
}

} // namespace llmc::compiler
