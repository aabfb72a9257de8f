// Attention on a GPU: flash attention over one key head, a page at a time.
//
// In prefill the queries are adjacent tokens of one head, and each wave takes
// 16 of them. In decode they are the query heads of one token, the block takes
// one split of the pages, and its waves share out each page's keys. Either way,
// wide heads give each wave only some of the outputs' dimensions.

#include "compiler/codegen/gpu/Kernels.h"
#include "compiler/codegen/gpu/PageStream.h"

using namespace mlir;

namespace llmc::compiler::gpu {
namespace {

using kernel::pageTokens;
using Element = Accumulators::Element;

constexpr int64_t step = WaveAttention::queries;

/// More would take too many registers.
constexpr int64_t waveDimensions = 128;

/// How the waves of a block divide its work.
struct Slices {
  Slices(kernel::AttendOp op, int64_t tokens)
      : queries(ceilDivide(tokens, step)),
        keys(op.getPartials() ? pageTokens / step : 1),
        dimensions(ceilDivide(op.getHeadSize(), waveDimensions)) {}

  int64_t queries, keys, dimensions;
};

class Attention {
public:
  Attention(Frame &frame, const ThreadBlock &block);

  void emit();

private:
  void stageQueries(SharedMatrix matrix) const;
  void mask(Accumulators &scores, Expr page) const;
  void stageResults(WaveAttention &wave) const;
  void storeSplit() const;
  void storeOutputs() const;

  /// A row of results is a query's outputs, its largest score and its sum.
  int64_t getResultBytes() const { return (dimensions + 4) * 4; }
  Expr getResult(Expr keySlice, Expr query, Expr column) const {
    return memory + (keySlice * queries + query) * getResultBytes() +
           column * 4;
  }

  Frame &frame;
  const ThreadBlock &block;
  AttentionTask task;
  const bool decodes;
  const Slices slices;
  const int64_t queries, dimensions, waveKeys, waveWidth;
  /// Which slices are this wave's, and where they start.
  Expr keySlice, dimensionSlice, firstQuery, firstKey, firstDimension;
  /// Pages and queries, and in the end the results.
  Expr memory;
};

} // namespace

Attention::Attention(Frame &frame, const ThreadBlock &block)
    : frame(frame), block(block), task(frame), decodes(task.op.getPartials()),
      slices(task.op, frame.schedule.getTokens()),
      queries(decodes ? task.heads : frame.schedule.getTokens()),
      dimensions(CacheLayout::padHead(task.headSize)),
      waveKeys(pageTokens / slices.keys),
      waveWidth(roundUp(dimensions / slices.dimensions, step)),
      keySlice(block.wave / slices.queries % slices.keys),
      dimensionSlice(block.wave / (slices.queries * slices.keys) %
                     slices.dimensions),
      firstQuery(block.wave % slices.queries * step),
      firstKey(keySlice * waveKeys),
      firstDimension(
          minimum(dimensionSlice * waveWidth, dimensions - waveWidth)) {}

void Attention::stageQueries(SharedMatrix matrix) const {
  int64_t chunk = block.getChunk();
  int64_t chunks = dimensions / chunk;
  // All loads come before all stores, so that they wait together.
  Exprs loaded;
  block.forEachItem(queries * chunks, [&](Expr item, Expr) {
    Expr query = item / chunks;
    loaded.push_back(task.loadQuery(decodes ? 0 : query, decodes ? query : 0,
                                    item % chunks * chunk, chunk));
  });
  const Expr *next = loaded.begin();
  block.forEachItem(queries * chunks, [&](Expr item, Expr active) {
    Expr dimension = item % chunks * chunk;
    Expr halves = roundForAttention(block.traits,
                                    task.matchKeys(block, *next++, dimension));
    when(active,
         [&] { store(halves, matrix.getAddress(item / chunks, dimension)); });
  });
  block.traits.barrier();
}

void Attention::mask(Accumulators &scores, Expr page) const {
  Expr start = page * pageTokens;
  when(task.needsFinish(start), [&] {
    scores.forEach([&](const Element &score) {
      // Surplus queries repeat the last, and must see no further than it does.
      Expr position = decodes
                          ? task.lastPosition
                          : minimum(task.firstPosition + firstQuery + score.row,
                                    task.lastPosition);
      score.value = task.finishScores(
          score.value, position - (start + firstKey + score.column));
    });
  });
}

void Attention::stageResults(WaveAttention &wave) const {
  auto isReal = [&](Expr query) {
    return queries % step == 0 ? true : query < queries;
  };
  // Slices of dimensions overlap where they do not come out even.
  bool overlap = waveWidth * slices.dimensions != dimensions;
  block.traits.barrier();
  wave.getOutputs().forEach([&](const Element &output) {
    Expr dimension = firstDimension + output.column;
    Expr isOwn = overlap ? dimensionSlice * waveWidth <= dimension : true;
    when(isOwn, [&] {
      when(isReal(output.row), [&] {
        store(output.value,
              getResult(keySlice, firstQuery + output.row, dimension));
      });
    });
  });
  wave.forEachSoftmax([&](Expr query, Expr largest, Expr sum, Expr owns) {
    when(isReal(query) & owns & equal(dimensionSlice, 0), [&] {
      store(makeVector({largest, sum}),
            getResult(keySlice, firstQuery + query, dimensions));
    });
  });
  block.traits.barrier();
}

void Attention::storeSplit() const {
  int64_t chunk = block.getChunk();
  block.forEachChunk(queries * dimensions, chunk, [&](Expr item, Expr active) {
    Expr head = item / dimensions, dimension = item % dimensions;
    auto read = [&](int64_t slice, Expr column, int64_t count) {
      return load(vectorOf(count, f32()), getResult(slice, head, column));
    };
    Expr largest = maskedScore, sum = 0.0, values = splat(0.0, chunk);
    for (int64_t slice = 0; slice < slices.keys; ++slice)
      largest = maximum(largest, read(slice, dimensions, 2)[0]);
    for (int64_t slice = 0; slice < slices.keys; ++slice) {
      Expr softmax = read(slice, dimensions, 2);
      Expr weight = block.traits.exp2(softmax[0] - largest);
      sum = multiplyAdd(softmax[1], weight, sum);
      values = multiplyAdd(read(slice, dimension, chunk), weight, values);
    }
    when(active, [&] {
      store(values, task.getPartialsAddress(head) + dimension * 4);
      when(equal(dimension, 0), [&] { task.storeSoftmax(head, largest, sum); });
    });
  });
}

void Attention::storeOutputs() const {
  emitEpilogue(
      frame, block, frame.fused.getSegments().front(), task.tile, task.headSize,
      [&](Expr token, Expr column, int64_t chunk) -> Exprs {
        Expr inverse = 1 / load(f32(), getResult(0, token, dimensions + 1));
        return {load(vectorOf(chunk, f32()), getResult(0, token, column)) *
                inverse};
      });
}

void Attention::emit() {
  // An odd number of lines spreads a query's dimensions over the banks. Queries
  // that go on into registers need their place only until the stream does.
  int64_t stages = frame.schedule.getStages(), lines = queries | 1;
  int64_t stageBytes = PageStream::getStageBytes(task.headSize);
  bool borrows =
      stages > 1 && WaveAttention::keepsQueries(block.traits, dimensions);
  int64_t queryOffset = (stages - borrows) * stageBytes;
  memory = frame.allocate(
      std::max({stages * stageBytes, queryOffset + lines * dimensions * 2,
                slices.keys * queries * getResultBytes()}));
  SharedMatrix queryMatrix = {memory + queryOffset, lines};

  when(task.hasWork, [&] {
    PageStream stream(frame, block, task, memory);
    stageQueries(queryMatrix);
    WaveAttention wave(block, dimensions, waveKeys, waveWidth);
    wave.setQueries(queryMatrix.from(firstQuery, 0), queries);
    stream.forEachPage([&](Expr page, SharedMatrix keys, SharedMatrix values) {
      Accumulators scores = wave.score(keys.from(firstKey, 0));
      mask(scores, page);
      wave.accumulate(scores, values.from(firstDimension, firstKey));
    });
    stageResults(wave);
    if (decodes)
      storeSplit();
    else
      storeOutputs();
  });
}

void emitAttention(Frame &frame, const ThreadBlock &block) {
  Attention(frame, block).emit();
}

kernel::ScheduleAttr chooseAttentionSchedule(const GpuLimits &limits,
                                             kernel::FusedOp fused) {
  kernel::AttendOp op = fused.getAttend();
  kernel::PartialsType partials = op.getPartials();
  int64_t headSize = op.getHeadSize(), heads = partials ? step : 1;
  while (op.getGroup() % heads != 0)
    --heads;
  int64_t tokens =
      partials ? 1 : queryTile / ceilDivide(headSize, waveDimensions);
  int64_t parts = partials ? partials.getSplits() : queryTile / tokens;
  Slices slices(op, tokens);

  // This much lets two blocks share a multiprocessor of any card.
  constexpr int64_t pipelineBytes = 48 << 10;
  int64_t stages = std::clamp<int64_t>(
      pipelineBytes / PageStream::getStageBytes(headSize), 2, 6);
  return kernel::ScheduleAttr::get(
      fused.getContext(),
      partials ? kernel::Family::DecodeAttention
               : kernel::Family::PrefillAttention,
      tokens, heads * headSize, op.getHeads() / heads * parts, /*resident=*/0,
      slices.queries * slices.keys * slices.dimensions, /*depth=*/0,
      PageStream::copiesAsync(limits, op) ? stages : 1);
}

} // namespace llmc::compiler::gpu
