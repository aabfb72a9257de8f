// The meaning of each fusable op, on one chunk of columns.

#include "compiler/codegen/Evaluator.h"

#include "compiler/codegen/Attention.h"
#include "compiler/codegen/Math.h"
#include "compiler/codegen/Routing.h"

#include <llvm/ADT/TypeSwitch.h>

using namespace mlir;

namespace llmc::compiler {
namespace {

/// A norm's result is `(x - mean) * scale`.
struct Statistics {
  Expr mean, scale;
};
using Norms = DenseMap<Operation *, Statistics>;

/// The values of one chunk, each computed once.
class Evaluator {
public:
  Evaluator(const Frame &frame, const Norms &norms, Chunk chunk)
      : frame(frame), norms(norms), chunk(chunk),
        floats(vectorOf(chunk.width, f32())) {}

  void bind(Value value, Expr result) { known[value] = result; }
  Expr get(Value value);
  /// Reads all that `ops` will need from memory.
  void preload(Block &ops);

private:
  Expr loadChunk(Value tensor, Expr token);

  Expr evaluate(llm::AddOp op) {
    Expr lhs = get(op.getLhs());
    return lhs + get(op.getRhs());
  }
  Expr evaluate(llm::MulOp op) {
    Expr lhs = get(op.getLhs());
    return lhs * get(op.getRhs());
  }
  Expr evaluate(llm::ActivationOp op) {
    return activate(frame.traits, op.getFunction(), get(op.getInput()));
  }
  Expr evaluate(llm::NormOp op) {
    Statistics statistics = norms.at(op);
    return (get(op.getInput()) - statistics.mean) * statistics.scale;
  }
  Expr evaluate(kernel::SelectOp op) {
    return loadChunk(op.getInput(), frame.loadIndex(op.getRows(), chunk.token));
  }
  Expr evaluate(kernel::MergeOp op) {
    return mergeSplits(frame, op, chunk.token, chunk.column, chunk.width);
  }
  Expr evaluate(kernel::DispatchOp op) {
    return loadChunk(op.getInput(),
                     Routes(frame, op.getRoutes()).getToken(chunk.token));
  }
  Expr evaluate(kernel::CombineOp op);
  Expr evaluate(kernel::ConcatOp op);
  Expr evaluate(llm::EmbedOp op);
  Expr evaluate(kernel::PermuteOp op);
  Expr evaluate(kernel::RotateOp op);

  const Frame &frame;
  const Norms &norms;
  Chunk chunk;
  Type floats;
  DenseMap<Value, Expr> known;
};

} // namespace

Expr Evaluator::get(Value value) {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  Expr result =
      isa<BlockArgument>(value)
          ? loadChunk(value, llm::isVector(value.getType()) ? 0 : chunk.token)
          : TypeSwitch<Operation *, Expr>(value.getDefiningOp())
                .Case<llm::AddOp, llm::MulOp, llm::ActivationOp, llm::NormOp,
                      llm::EmbedOp, kernel::SelectOp, kernel::PermuteOp,
                      kernel::RotateOp, kernel::MergeOp, kernel::DispatchOp,
                      kernel::CombineOp, kernel::ConcatOp>(
                    [&](auto op) { return evaluate(op); });
  return known[value] = result;
}

void Evaluator::preload(Block &ops) {
  for (Operation &op : ops) {
    if (isa<llm::EmbedOp, kernel::SelectOp, kernel::PermuteOp, kernel::MergeOp,
            kernel::DispatchOp, kernel::CombineOp, kernel::ConcatOp>(op)) {
      get(op.getResult(0));
      continue;
    }
    for (Value operand : op.getOperands())
      if (isa<BlockArgument>(operand) &&
          (llm::isRows(operand.getType()) || llm::isVector(operand.getType())))
        get(operand);
  }
}

Expr Evaluator::loadChunk(Value tensor, Expr token) {
  Expr row = frame.getRowAddress(tensor, token);
  if (llm::getWidth(tensor) == 1)
    return splat(load(f32(), row), chunk.width);
  return load(floats, row + chunk.column * 4);
}

Expr Evaluator::evaluate(kernel::CombineOp op) {
  Routes routes(frame, op.getRoutes());
  Expr sum = 0.0;
  for (int64_t i = 0; i < routes.type.getTop(); ++i) {
    Expr choice = chunk.token * routes.type.getTop() + i;
    Expr answer = loadChunk(op.getInput(), routes.getRow(choice));
    sum = multiplyAdd(answer, routes.getWeight(choice), sum);
  }
  return sum;
}

Expr Evaluator::evaluate(kernel::ConcatOp op) {
  Expr address;
  int64_t start = 0;
  for (Value part : op.getParts()) {
    // The result may have more surplus columns than its last part.
    Expr column = minimum(chunk.column - start,
                          padToBlocks(llm::getWidth(part)) - chunk.width);
    Expr own = frame.getRowAddress(part, chunk.token) + column * 4;
    address = start == 0 ? own : choose(chunk.column < start, address, own);
    start += llm::getWidth(part);
  }
  return load(floats, address);
}

Expr Evaluator::evaluate(llm::EmbedOp op) {
  WeightReader reader = frame.getReader(op.getTable(), Digits::Stored);
  Expr index = frame.loadIndex(op.getIndices(), chunk.token);
  Expr tile = index / WeightLayout::tileRows,
       row = index % WeightLayout::tileRows;
  Record record(reader,
                reader.getRecordAddress(tile, chunk.column / kernel::blockSize),
                row);
  // Spelling out the chunk's alignment lets LLVM share the loads of a quad.
  Expr first = chunk.column & (kernel::blockSize - chunk.width);
  Factors factors;
  Exprs values;
  for (int64_t i = 0; i < chunk.width; ++i) {
    if (i % reader.layout.getGroupColumns() == 0)
      factors =
          reader.decodeFactors(reader.loadFactors(tile, row, chunk.column + i));
    Expr column = first | i;
    values.push_back(factors.apply(record.getDigit(column / 4, column % 4)));
  }
  return makeVector(values);
}

Expr Evaluator::evaluate(kernel::PermuteOp op) {
  Expr row = frame.getRowAddress(op.getInput(), chunk.token);
  Expr first = chunk.column;
  if (op.getRoutes())
    first = Routes(frame, op.getRoutes()).getExpert(chunk.token) *
                llm::getWidth(op) +
            first;
  // Surplus columns of the last expert may lie beyond the lists.
  auto limit = [&](Expr index) {
    return llm::getWidth(op) % kernel::blockSize
               ? minimum(index, llm::getWidth(op.getColumns()) - 1)
               : index;
  };
  Exprs values;
  for (int64_t i = 0; i < chunk.width; ++i)
    values.push_back(load(
        f32(), row + frame.loadIndex(op.getColumns(), limit(first + i)) * 4));
  return makeVector(values);
}

Expr Evaluator::evaluate(kernel::RotateOp op) {
  Expr input = get(op.getInput());
  Expr position =
      convert(frame.loadIndex(op.getPositions(), chunk.token), f32());
  Expr frequencies = get(op.getFrequencies());
  if (op.getVariants()) {
    Expr isLong = 0 < frame.loadIndex(op.getVariants(), chunk.token);
    frequencies = choose(isLong, get(op.getLongFrequencies()), frequencies);
  }
  auto [sine, cosine] = getSineAndCosine(frequencies * position);
  SmallVector<int64_t> partners;
  for (int64_t i = 0; i < chunk.width; ++i)
    partners.push_back(i ^ 1);
  return multiplyAdd(input, cosine, pickLanes(input, input, partners) * sine);
}

static int64_t chooseChunk(const Team &team, Block &ops) {
  return std::min(team.getChunk(), kernel::ChunkRange(ops).largest);
}

/// Visits the chunks of a tile whose rows are `width` wide.
static void
forEachChunk(const Team &team, Tile tile, int64_t columns, int64_t width,
             int64_t chunk,
             function_ref<void(Chunk, Expr tileToken, Expr tileColumn)> body) {
  team.forEachChunk(
      tile.tokens * columns, chunk, [&](Expr offset, Expr active) {
        Expr token = offset / columns, column = offset % columns;
        Chunk place = {tile.firstToken + token, tile.firstColumn + column,
                       chunk, active};
        if (int64_t end = padToBlocks(width); end % columns != 0) {
          place.active = active & (place.column < end);
          place.column = minimum(place.column, end - chunk);
        }
        body(place, token, column);
      });
}

static void storeOutputs(const Frame &frame, const Team &team,
                         ValueRange outputs, Evaluator &evaluator,
                         Chunk chunk) {
  for (Value output : outputs) {
    Operation *op = output.getDefiningOp();
    bool converts = isa<kernel::QuantizeOp, kernel::AppendOp>(op);
    storeChunk(frame, team, output, chunk,
               evaluator.get(converts ? op->getOperand(0) : output));
  }
}

void emitEpilogue(const Frame &frame, const Team &team,
                  kernel::SegmentOp segment, Tile tile, int64_t columns,
                  ReadAccumulators read) {
  Block &ops = segment.getBody().front();
  SmallVector<Value> accumulated;
  for (Operation &op : ops)
    if (isa<kernel::ProductOp, kernel::AttendOp>(op))
      accumulated.push_back(op.getResult(0));

  Norms none;
  forEachChunk(
      team, tile, columns, segment.getWidth(), chooseChunk(team, ops),
      [&](Chunk chunk, Expr token, Expr column) {
        Evaluator evaluator(frame, none, chunk);
        for (auto [value, sums] :
             llvm::zip_equal(accumulated, read(token, column, chunk.width)))
          evaluator.bind(value, sums);
        storeOutputs(frame, team, segment.getYielded(), evaluator, chunk);
      });
}

int64_t getNormSpan(Block &ops) {
  for (llm::NormOp norm : ops.getOps<llm::NormOp>()) {
    int64_t span = norm.getSpan();
    return span == llm::getWidth(norm) ? padToBlocks(span) : span;
  }
  return 0;
}

/// Part of one row. Each norm makes a pass or two of its own over it first.
static void emitSpan(const Frame &frame, const Team &team, Block &ops,
                     ValueRange outputs, Tile span, int64_t columns) {
  int64_t width = kernel::getColumns(outputs.front());
  int64_t chunkWidth = chooseChunk(team, ops);
  Norms norms;
  // A short span makes one trip to memory, rather than one for each turn of
  // each pass. A prologue cannot: its registers hold weights meanwhile.
  std::vector<std::pair<Evaluator, Chunk>> kept;
  if (team.unrolls(columns, chunkWidth) &&
      !kernel::FusedOp(frame.fused).hasPrologue())
    forEachChunk(team, span, columns, width, chunkWidth,
                 [&](Chunk chunk, Expr, Expr) {
                   kept.emplace_back(Evaluator(frame, norms, chunk), chunk)
                       .first.preload(ops);
                 });
  auto visit = [&](function_ref<void(Evaluator &, Chunk)> body) {
    for (auto &[evaluator, chunk] : kept)
      body(evaluator, chunk);
    if (kept.empty())
      forEachChunk(team, span, columns, width, chunkWidth,
                   [&](Chunk chunk, Expr, Expr) {
                     Evaluator evaluator(frame, norms, chunk);
                     body(evaluator, chunk);
                   });
  };

  for (llm::NormOp norm : ops.getOps<llm::NormOp>()) {
    auto average = [&](function_ref<Expr(Expr)> term) {
      Variable sum(splat(0.0, chunkWidth));
      visit([&](Evaluator &evaluator, Chunk chunk) {
        Expr terms =
            chunk.dropSurplus(term(evaluator.get(norm.getInput())), width);
        Expr counted = choose(chunk.active, terms, 0);
        sum = sum + counted;
      });
      return team.sum(reduce(sum, add)) * (1.0 / norm.getSpan());
    };
    Expr mean = 0;
    if (norm.getKind() == llm::NormKind::Layer)
      mean = average([](Expr x) { return x; });
    Expr variance = average([&](Expr x) {
      Expr deviation = x - mean;
      return deviation * deviation;
    });
    Expr root = intrinsic("llvm.sqrt", f32(),
                          {variance + norm.getEpsilon().convertToFloat()});
    norms[norm] = {mean, 1 / root};
  }
  visit([&](Evaluator &evaluator, Chunk chunk) {
    storeOutputs(frame, team, outputs, evaluator, chunk);
  });
}

void emitPrologue(const Frame &frame, const Team &team) {
  kernel::FusedOp fused = frame.fused;
  Value input = fused.getInput();
  emitSpan(frame, team, fused.getBody().front(), input, {0, 1, 0},
           padToBlocks(kernel::getColumns(input)));
}

void emitRowwise(Frame &frame, const Team &team) {
  frame.forEachTile(
      Frame::Neighbours::ShareTokens,
      [&](kernel::SegmentOp segment, Tile tile) {
        Block &ops = segment.getBody().front();
        int64_t columns = frame.schedule.getColumns(), span = getNormSpan(ops);
        if (span == 0)
          span = columns;
        loop(tile.tokens, [&](Expr token) {
          loop(0, columns, span, [&](Expr column) {
            emitSpan(frame, team, ops, segment.getYielded(),
                     {tile.firstToken + token, 1, tile.firstColumn + column},
                     span);
          });
        });
      });
}

} // namespace llmc::compiler
