// Attention on a CPU: an online softmax, a page at a time.
//
// A row is one query head of one token. All of a task's rows visit a page while
// it is in the L1 cache, two at a time, so that each converted key or value
// serves twice. Lanes are tokens in the scores and dimensions in the output.

#include "compiler/codegen/Attention.h"

#include "compiler/codegen/cpu/Kernels.h"

#include <numeric>

using namespace mlir;

namespace llmc::compiler::cpu {
namespace {

using kernel::pageTokens;

class Attention {
public:
  explicit Attention(Frame &frame)
      : frame(frame), task(frame), keys(task.op.getKeys().getType()),
        values(task.op.getValues().getType()), dimensions(keys.dimensions),
        together(std::min<int64_t>(2, frame.schedule.getTokens() * task.heads)),
        rows(ceilDivide(task.tile.tokens * task.heads, together) * together) {
    int64_t mostRows =
        roundUp(frame.schedule.getTokens() * task.heads, together);
    queries = frame.allocate(mostRows * dimensions * 4);
    outputs = frame.allocate(mostRows * dimensions * 4);
    states = frame.allocate(mostRows * stateBytes);
    weights = frame.allocate(together * pageTokens * 4);
  }

  void emit(const Team &team);

private:
  /// A row's state is its largest score so far, then the sum of its weights.
  static constexpr int64_t stateBytes = 8;

  void start();
  Exprs score(Expr firstRow, Expr page, Expr upcoming);
  Expr weigh(Expr row, Expr scores, Expr destination);
  void accumulate(Expr firstRow, Expr page, Expr tokens, ArrayRef<Expr> fades,
                  Expr upcoming);
  void storePartials();
  void finish(const Team &team);

  Expr at(Expr matrix, Expr row, Expr dimension) const {
    return matrix + (row * dimensions + dimension) * 4;
  }
  Expr getLargestAddress(Expr row) const { return states + row * stateBytes; }
  Expr getSumAddress(Expr row) const { return getLargestAddress(row) + 4; }
  Expr getPosition(Expr row) const {
    return minimum(task.firstPosition + row / task.heads, task.lastPosition);
  }
  /// Decode waits for memory, and pages lie where no prefetcher would guess. So
  /// each pass over half a page fetches the `upcoming` half.
  void fetch(Expr address) const {
    if (task.op.getPartials())
      prefetch(address);
  }
  Expr loadHalves(int64_t count, Expr address) const {
    return frame.traits.extendHalf(load(vectorOf(count, integer(16)), address));
  }

  Frame &frame;
  AttentionTask task;
  CacheLayout keys, values;
  int64_t dimensions, together;
  Expr rows, queries, outputs, states, weights;
};

} // namespace

void Attention::start() {
  loop(rows, [&](Expr row) {
    store(maskedScore, getLargestAddress(row));
    store(0.0, getSumAddress(row));
    Expr token = row / task.heads, head = row % task.heads;
    int64_t chunk = std::gcd(task.headSize, 16);
    loop(0, dimensions, chunk, [&](Expr dimension) {
      Expr query = task.loadQuery(token, head, dimension, chunk);
      store(query, at(queries, row, dimension));
      store(splat(0.0, chunk), at(outputs, row, dimension));
    });
  });
}

Exprs Attention::score(Expr firstRow, Expr page, Expr upcoming) {
  SmallVector<Variable> sums;
  for (int64_t i = 0; i < together; ++i)
    sums.emplace_back(splat(0.0, pageTokens));
  Expr start = at(queries, firstRow, 0);
  loopUnrolled(Expr(dimensions).as(integer(64)), 2, [&](Expr dimension) {
    fetch(upcoming + keys.getOffset<Expr>(0, dimension));
    Expr key =
        loadHalves(pageTokens, page + keys.getOffset<Expr>(0, dimension));
    for (auto [i, sum] : llvm::enumerate(sums)) {
      Expr query = load(f32(), at(start, i, dimension));
      sum = multiplyAdd(key, query, sum);
    }
  });
  return {sums.begin(), sums.end()};
}

/// Stores the weights of a page. Returns how much the row's past fades.
Expr Attention::weigh(Expr row, Expr scores, Expr destination) {
  Expr before = load(f32(), getLargestAddress(row));
  Expr largest = maximum(before, reduce(scores, maximum));
  Expr fade = frame.traits.exp2(before - largest);
  Expr pageWeights = frame.traits.exp2(scores - largest);
  store(pageWeights, destination);
  store(largest, getLargestAddress(row));
  Expr sum = load(f32(), getSumAddress(row));
  Expr more = multiplyAdd(sum, fade, reduce(pageWeights, add));
  store(more, getSumAddress(row));
  return fade;
}

/// Stops at `tokens`, since the rest of a page may hold anything.
void Attention::accumulate(Expr firstRow, Expr page, Expr tokens,
                           ArrayRef<Expr> fades, Expr upcoming) {
  int64_t chunk = std::gcd(dimensions, 32);
  loop(0, dimensions, chunk, [&](Expr dimension) {
    Expr start = at(outputs, firstRow, dimension);
    SmallVector<Variable> sums;
    for (auto [i, fade] : llvm::enumerate(fades))
      sums.emplace_back(load(vectorOf(chunk, f32()), at(start, i, 0)) * fade);
    Expr column = page + values.getOffset<Expr>(0, dimension);
    loopUnrolled(wide(tokens), 2, [&](Expr token) {
      fetch(upcoming + (wide(dimension) * pageTokens + token * chunk) *
                           CacheLayout::halfBytes);
      Expr value = loadHalves(chunk, column + values.getOffset<Expr>(token, 0));
      for (auto [i, sum] : llvm::enumerate(sums)) {
        Expr weight = load(f32(), weights + (token + i * pageTokens) * 4);
        sum = multiplyAdd(value, weight, sum);
      }
    });
    for (auto [i, sum] : llvm::enumerate(sums))
      store(sum, at(start, i, 0));
  });
}

void Attention::storePartials() {
  loop(task.heads, [&](Expr head) {
    Expr partials = task.getPartialsAddress(head);
    loop(0, dimensions, 16, [&](Expr dimension) {
      Expr output = load(vectorOf(16, f32()), at(outputs, head, dimension));
      store(output, partials + dimension * 4);
    });
    task.storeSoftmax(head, load(f32(), getLargestAddress(head)),
                      load(f32(), getSumAddress(head)));
  });
}

void Attention::finish(const Team &team) {
  emitEpilogue(frame, team, frame.fused.getSegments().front(), task.tile,
               frame.schedule.getColumns(),
               [&](Expr token, Expr column, int64_t chunk) -> Exprs {
                 Expr head = column / task.headSize;
                 Expr row = token * task.heads + head;
                 Expr inverse = 1 / load(f32(), getSumAddress(row));
                 return {load(vectorOf(chunk, f32()),
                              at(outputs, row, column % task.headSize)) *
                         inverse};
               });
}

void Attention::emit(const Team &team) {
  when(task.hasWork, [&] {
    start();
    loop(task.firstPage, task.endPage, 1, [&](Expr page) {
      Expr pageKeys = task.getKeys(page), pageValues = task.getValues(page);
      Expr nextKeys = task.getKeys(minimum(page + 1, task.endPage - 1));
      Expr pageStart = page * pageTokens;
      loop(0, rows, together, [&](Expr firstRow) {
        Expr visible = getPosition(firstRow + (together - 1)) + 1 - pageStart;
        when(0 < visible, [&] {
          Exprs fades;
          for (auto [i, scores] :
               llvm::enumerate(score(firstRow, pageKeys, pageValues))) {
            Expr row = firstRow + i, last = getPosition(row) - pageStart;
            Expr masked = task.finishScores(scores, last - iota(pageTokens));
            fades.push_back(weigh(row, masked, weights + i * pageTokens * 4));
          }
          accumulate(firstRow, pageValues, minimum(visible, pageTokens), fades,
                     nextKeys);
        });
      });
    });
    if (task.op.getPartials())
      storePartials();
    else
      finish(team);
  });
}

void emitAttention(Frame &frame, const Team &team) {
  Attention(frame).emit(team);
}

} // namespace llmc::compiler::cpu
