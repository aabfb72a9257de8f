// Finds the block before a product, and cuts it between heads and groups.

#include "compiler/passes/Shards.h"

#include "compiler/layout/ValueLayout.h"

#include <llvm/ADT/TypeSwitch.h>

#include <numeric>

using namespace mlir;
using namespace llmc;
using namespace llmc::compiler;

namespace {

struct SliceableBlock {
  SmallVector<Operation *> ops;
  /// It may be cut only at multiples of this.
  int64_t unit = 1;
  llm::AttentionOp attention;
};

} // namespace

/// The columns that `op` must see together; 0 if it cannot be sliced.
static int64_t getUnit(Operation *op) {
  return TypeSwitch<Operation *, int64_t>(op)
      .Case<llm::LinearOp, llm::AddOp, llm::MulOp, llm::ActivationOp,
            kernel::SelectOp>([](auto) { return 1; })
      .Case([](llm::NormOp norm) { return norm.getSpan(); })
      .Case<llm::RopeOp, llm::AttentionOp>(
          [](auto headwise) { return headwise.getHeadSize(); })
      .Default(int64_t{0});
}

static std::optional<SliceableBlock> findBlock(Value last) {
  SliceableBlock block;
  // An op belongs once all of its uses have been reached.
  DenseMap<Value, unsigned> reached;
  SmallVector<Value> work = {last};
  while (!work.empty()) {
    Value value = work.pop_back_val();
    if (!llm::isRows(value.getType()) || llm::getWidth(value) == 1 ||
        !value.hasNUses(++reached[value]))
      continue;
    Operation *op = value.getDefiningOp();
    auto attention = dyn_cast_if_present<llm::AttentionOp>(op);
    if (!op || getUnit(op) == 0 || (attention && block.attention))
      return {};
    block.ops.push_back(op);
    block.unit = std::lcm(block.unit, getUnit(op));
    if (attention)
      block.attention = attention;
    if (!isa<llm::LinearOp>(op))
      llvm::append_range(work, op->getOperands());
  }
  if (block.ops.empty() || block.ops.size() != reached.size() ||
      (block.attention &&
       std::cmp_not_equal(block.unit, block.attention.getHeadSize())))
    return {};
  return block;
}

static SmallVector<Columns> cut(Columns whole, int64_t unit,
                                ArrayRef<double> shares) {
  double units = ceilDivide(whole.size(), unit), total = llvm::sum_of(shares);
  SmallVector<Columns> parts;
  double taken = 0;
  int64_t begin = whole.begin;
  for (double share : shares) {
    taken += share;
    int64_t end = std::min<int64_t>(
        whole.begin + std::lround(units * taken / total) * unit, whole.end);
    parts.push_back({std::exchange(begin, end), end});
  }
  return parts;
}

static int64_t getQueriesPerKey(llm::AttentionOp attention) {
  return llm::getWidth(attention) / llm::getWidth(attention.getKey());
}

/// A rank takes whole key heads. Where there are too few, several ranks keep a
/// copy of one, and share its queries.
static SmallVector<Columns> cutHeads(llm::AttentionOp attention,
                                     ArrayRef<double> shares) {
  int64_t width = llm::getWidth(attention), ranks = std::ssize(shares);
  int64_t unit = attention.getHeadSize() * getQueriesPerKey(attention);
  int64_t keyHeads = width / unit;
  if (keyHeads >= ranks)
    return cut({0, width}, unit, shares);
  SmallVector<Columns> parts;
  for (int64_t head = 0; head < keyHeads; ++head) {
    size_t end = (head + 1) * ranks / keyHeads;
    parts.append(cut({head * unit, (head + 1) * unit}, attention.getHeadSize(),
                     shares.take_front(end).drop_front(parts.size())));
  }
  return parts;
}

Columns compiler::getKeyColumns(llm::AttentionOp attention, Columns queries) {
  int64_t headSize = attention.getHeadSize();
  int64_t unit = headSize * getQueriesPerKey(attention);
  return {queries.begin / unit * headSize,
          ceilDivide(queries.end, unit) * headSize};
}

/// A cut between inputs must spare the groups of weights, and the blocks of
/// activations, so that it changes no rounding.
static int64_t getInputUnit(llm::MatrixType matrix) {
  int64_t unit = kernel::blockSize;
  for (llm::FactorAttr factor : matrix.getFormat().getFactors())
    if (factor.getColumns() < matrix.getColumns())
      unit = std::lcm(unit, factor.getColumns());
  return unit;
}

static std::optional<Shards> shardLinear(llm::LinearOp linear, bool isHead,
                                         ArrayRef<double> shares) {
  Shards shards = {
      .outputs = cut({0, llm::getWidth(linear)}, kernel::blockSize, shares)};
  // Act-order's groups are scattered over all the heads.
  auto permute = linear.getInput().getDefiningOp<kernel::PermuteOp>();
  if (permute && !permute->hasOneUse())
    permute = nullptr;
  Value last = permute ? permute.getInput() : linear.getInput();
  std::optional<SliceableBlock> block = findBlock(last);
  if (!block)
    return isHead ? std::optional(shards) : std::nullopt;

  int64_t width = llm::getWidth(last);
  int64_t unit = getInputUnit(linear.getWeight().getType());
  shards.block = std::move(block->ops);
  if (permute)
    shards.block.push_back(permute);
  shards.last = last;
  shards.inputs = block->attention
                      ? cutHeads(block->attention, shares)
                      : cut({0, width}, std::lcm(unit, block->unit), shares);
  if (!permute && llvm::all_of(shards.inputs, [&](Columns part) {
        return part.end % unit == 0 || part.end == width;
      }))
    shards.outputs.clear();
  return shards;
}

std::optional<Shards> compiler::shard(Operation *op, bool isHead,
                                      ArrayRef<double> shares) {
  if (auto linear = dyn_cast<llm::LinearOp>(op))
    return shardLinear(linear, isHead, shares);
  auto mixture = dyn_cast<llm::MixtureOp>(op);
  if (!mixture)
    return {};
  // Every rank has a slice of every expert, so any routing loads them alike.
  // An expert can send no messages, but sums may wait until after it.
  Value answer = mixture.getBody().front().getTerminator()->getOperand(0);
  auto linear = answer.getDefiningOp<llm::LinearOp>();
  std::optional<Shards> shards =
      linear ? shardLinear(linear, /*isHead=*/false, shares) : std::nullopt;
  return shards && shards->outputs.empty() ? shards : std::nullopt;
}
