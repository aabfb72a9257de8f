// Attention on a CPU: an online softmax, a page at a time.
//
// A row is one query head of one token. All the rows of a key head visit its
// page while that is in the L1 cache, as many together as the registers take.
// A task of one token may have several key heads.

#include "compiler/codegen/Attention.h"

#include "compiler/codegen/QuantizedCache.h"
#include "compiler/codegen/cpu/PageProduct.h"

using namespace mlir;

namespace llmc::compiler::cpu {
namespace {

using kernel::pageTokens;
using Matrix = PageProduct::Matrix;
constexpr int64_t together = PageProduct::mostRows;

struct Page {
  PageProduct keys, values;
  /// The position of its first token.
  Expr start;
};

class Attention {
public:
  Attention(Frame &frame, const Team &team, const CpuTraits &traits);

  void emit();

private:
  void start();
  Page getPage(Expr index, Expr keyHead) const;
  void visit(const Page &page, Expr firstRow, int64_t count);
  Expr weigh(Expr row, Expr scores);
  void storePartials();
  void finish();

  Expr getPosition(Expr row) const {
    return minimum(task.firstPosition + row / task.heads, task.lastPosition);
  }
  static Expr loadVector(Expr address) {
    return load(vectorOf(lanes, f32()), address);
  }

  Frame &frame;
  const Team &team;
  const CpuTraits &traits;
  AttentionTask task;
  const int64_t dimensions, group, keyHeads;
  /// The rows that are left over go so many together, which suits one token.
  const int64_t fewer;
  /// Of each key head: those that go `together`, and all, with any that fill up
  /// the last few.
  Expr wholeRows, rows;
  /// For each row. A lane of `sums` has the weights of every eighth token.
  Matrix queries, outputs, sums, largest;
  /// The scores of the rows at hand, and then their weights.
  Matrix weights;
};

} // namespace

Attention::Attention(Frame &frame, const Team &team, const CpuTraits &traits)
    : frame(frame), team(team), traits(traits), task(frame),
      dimensions(CacheLayout::padHead(task.headSize)),
      group(task.op.getGroup()), keyHeads(task.heads / group),
      fewer(group % together) {
  rows = task.tile.tokens * group;
  wholeRows = rows / together * together;
  if (fewer)
    rows = wholeRows + ceilDivide(rows % together, fewer) * fewer;

  int64_t mostRows = frame.schedule.getTokens() * task.heads + fewer;
  auto allocate = [&](int64_t count, int64_t columns) {
    return Matrix{frame.allocate(count * columns * 4), columns};
  };
  queries = allocate(mostRows, dimensions);
  outputs = allocate(mostRows, dimensions);
  sums = allocate(mostRows, lanes);
  largest = allocate(mostRows, 1);
  weights = allocate(together, pageTokens);
}

void Attention::start() {
  loop(rows * keyHeads, [&](Expr row) {
    store(maskedScore, largest.at(row, 0));
    store(splat(0.0, lanes), sums.at(row, 0));
    Expr token = row / task.heads, head = row % task.heads;
    int64_t chunk = getSpreadSpan(dimensions);
    loop(0, dimensions, chunk, [&](Expr dimension) {
      Expr query = task.loadQuery(token, head, dimension, chunk);
      store(task.matchKeys(team, query, dimension), queries.at(row, dimension));
      store(splat(0.0, chunk), outputs.at(row, dimension));
    });
  });
}

Page Attention::getPage(Expr index, Expr keyHead) const {
  Expr nextIndex = minimum(index + (keyHead + 1) / keyHeads, task.endPage - 1);
  auto getProduct = [&](TypedValue<kernel::CacheType> cache) -> PageProduct {
    CacheLayout layout(cache.getType());
    return {traits, layout,
            task.getHead(cache, index) + keyHead * layout.headBytes,
            task.getHead(cache, nextIndex) +
                (keyHead + 1) % keyHeads * layout.headBytes};
  };
  return {getProduct(task.op.getKeys()), getProduct(task.op.getValues()),
          index * pageTokens};
}

/// Combines a page's worth of lanes into one vector.
static Expr fold(Expr tokens, Combine combine) {
  Expr result = slice(tokens, 0, lanes);
  for (int64_t first = lanes; first < pageTokens; first += lanes)
    result = combine(result, slice(tokens, first, lanes));
  return result;
}

/// Turns scores into weights. Few pages bring a new largest score, and only
/// those make the row's past fade.
Expr Attention::weigh(Expr row, Expr scores) {
  Expr before = load(f32(), largest.at(row, 0));
  Expr peaks = fold(scores, maximum);
  when(0 < convert(bitcast(before < peaks, integer(lanes)), i32()), [&] {
    Expr now = maximum(reduce(peaks, maximum), before);
    Expr fade = traits.exp2(before - now);
    store(now, largest.at(row, 0));
    auto scale = [&](Expr place) { store(loadVector(place) * fade, place); };
    scale(sums.at(row, 0));
    loop(0, dimensions, lanes,
         [&](Expr dimension) { scale(outputs.at(row, dimension)); });
  });
  Expr result = traits.exp2(scores - load(f32(), largest.at(row, 0)));
  store(loadVector(sums.at(row, 0)) + fold(result, add), sums.at(row, 0));
  return result;
}

void Attention::visit(const Page &page, Expr firstRow, int64_t count) {
  Expr visible = getPosition(firstRow + (count - 1)) + 1 - page.start;
  when(0 < visible, [&] {
    page.keys.emit(count, queries.from(firstRow), dimensions, weights);
    Expr needsFinish = task.needsFinish(page.start);
    loop(count, [&](Expr i) {
      Expr row = firstRow + i;
      Variable scores(load(vectorOf(pageTokens, f32()), weights.at(i, 0)));
      if (page.keys.layout.isQuantized)
        scores = scores * page.keys.loadScales();
      when(needsFinish, [&] {
        Expr distance = getPosition(row) - page.start - iota(pageTokens);
        scores = task.finishScores(scores, distance);
      });
      Expr result = weigh(row, scores);
      if (page.values.layout.isQuantized)
        result = result * page.values.loadScales();
      store(result, weights.at(i, 0));
    });
    // The rest of a page may hold anything, and 0 times NaN is not 0.
    page.values.emit(count, weights, minimum(visible, pageTokens),
                     outputs.from(firstRow));
  });
}

void Attention::storePartials() {
  loop(task.heads, [&](Expr head) {
    Expr partials = task.getPartialsAddress(head);
    loop(0, dimensions, lanes, [&](Expr dimension) {
      store(loadVector(outputs.at(head, dimension)), partials + dimension * 4);
    });
    task.storeSoftmax(head, load(f32(), largest.at(head, 0)),
                      reduce(loadVector(sums.at(head, 0)), add));
  });
}

void Attention::finish() {
  emitEpilogue(frame, team, frame.fused.getSegments().front(), task.tile,
               frame.schedule.getColumns(),
               [&](Expr token, Expr column, int64_t chunk) -> Exprs {
                 Expr row = token * task.heads + column / task.headSize;
                 Expr inverse = 1 / reduce(loadVector(sums.at(row, 0)), add);
                 return {load(vectorOf(chunk, f32()),
                              outputs.at(row, column % task.headSize)) *
                         inverse};
               });
}

void Attention::emit() {
  when(task.hasWork, [&] {
    start();
    loop(task.firstPage, task.endPage, 1, [&](Expr index) {
      loop(keyHeads, [&](Expr keyHead) {
        Page page = getPage(index, keyHead);
        Expr first = keyHead * group;
        loop(0, wholeRows, together,
             [&](Expr row) { visit(page, first + row, together); });
        if (fewer)
          loop(wholeRows, rows, fewer,
               [&](Expr row) { visit(page, first + row, fewer); });
      });
    });
    if (task.op.getPartials())
      storePartials();
    else
      finish();
  });
}

void emitAttention(Frame &frame, const Team &team, const CpuTraits &traits) {
  Attention(frame, team, traits).emit();
}

} // namespace llmc::compiler::cpu
