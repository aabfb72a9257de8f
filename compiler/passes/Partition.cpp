// Turns the model into a graph for each device.
//
// An op runs whole on each device of its group, unless it has shards. So the
// ranks of a stage all keep the residual stream, and add up the same parts in
// the same order to get it.

#include "compiler/passes/DeviceGraphs.h"
#include "compiler/passes/Heads.h"
#include "compiler/passes/Passes.h"
#include "compiler/passes/WeightEdits.h"

using namespace mlir;
using namespace llmc;
using namespace llmc::compiler;

namespace {

/// Builds one rank's part of an op that has shards.
class Slicer {
public:
  Slicer(DeviceGraphs &graphs, Group group, int64_t slot)
      : graphs(graphs), group(group), slot(slot),
        builder(graphs.getBuilder(slot)) {}

  /// Those columns of `value`, which is a product's or within a block.
  Value slice(Value value, Columns columns);
  /// What those columns of the block add to a product's or a mixture's result.
  Value contribute(Operation *op, const Shards &shards, Columns columns);

private:
  Value getWhole(Value value) {
    graphs.fetch(value, group);
    return graphs.getCopies(slot).lookupOrDefault(value);
  }
  Operation *rebuild(Operation *op, ValueRange operands);

  DeviceGraphs &graphs;
  Group group;
  int64_t slot;
  OpBuilder &builder;
  DenseMap<Value, Value> slices;
};

} // namespace

Operation *Slicer::rebuild(Operation *op, ValueRange operands) {
  Operation *copy = builder.cloneWithoutRegions(*op);
  copy->setOperands(operands);
  return copy;
}

Value Slicer::slice(Value value, Columns columns) {
  if (Value known = slices.lookup(value))
    return known;
  Operation *op = value.getDefiningOp();
  auto attention = dyn_cast<llm::AttentionOp>(op);
  SmallVector<Value> operands;
  for (OpOperand &use : op->getOpOperands()) {
    Value operand = use.get();
    if (isa<llm::LinearOp>(op) || kernel::getColumns(operand) <= 1)
      operands.push_back(getWhole(operand));
    else if (attention && use != attention.getQueryMutable())
      operands.push_back(slice(operand, getKeyColumns(attention, columns)));
    else
      operands.push_back(slice(operand, columns));
  }
  Operation *copy = rebuild(op, operands);
  for (OpOperand &use : copy->getOpOperands())
    if (isa<llm::MatrixType>(use.get().getType()) ||
        (llm::isVector(use.get().getType()) && llm::getWidth(use.get()) > 1))
      keepRows(use, columns.begin, columns.end);
  Value result = copy->getResult(0);
  result.setType(llm::getRowsType(op->getContext(), columns.size()));
  return slices[value] = result;
}

Value Slicer::contribute(Operation *op, const Shards &shards, Columns columns) {
  if (auto linear = dyn_cast<llm::LinearOp>(op)) {
    auto copy = cast<llm::LinearOp>(
        rebuild(op, {slice(shards.last, columns), linear.getWeight()}));
    keepColumns(copy.getWeightMutable(), columns.begin, columns.end);
    return copy;
  }
  auto mixture = cast<llm::MixtureOp>(op);
  Value input = getWhole(mixture.getInput());
  Operation *copy = rebuild(op, {input, getWhole(mixture.getScores())});

  OpBuilder::InsertionGuard guard(builder);
  Block &expert = mixture.getBody().front();
  Block *body = builder.createBlock(&copy->getRegion(0), {}, input.getType(),
                                    op->getLoc());
  graphs.getCopies(slot).map(expert.getArgument(0), body->getArgument(0));
  // An expert's values never leave it, so there is nothing to fetch.
  Slicer within(graphs, {slot}, slot);
  for (Operation &step : expert.without_terminator())
    builder.clone(step, graphs.getCopies(slot));
  Operation *yield = expert.getTerminator();
  rebuild(yield, within.contribute(yield->getOperand(0).getDefiningOp(), shards,
                                   columns));
  return copy->getResult(0);
}

static void replicate(DeviceGraphs &graphs, Operation *op, Group group) {
  for (Value operand : op->getOperands())
    graphs.fetch(operand, group);
  for (int64_t slot : group.slots())
    graphs.getBuilder(slot).clone(*op, graphs.getCopies(slot));
}

static SmallVector<DeviceGraphs::Part>
buildParts(DeviceGraphs &graphs, Group group, ArrayRef<Columns> cuts,
           function_ref<Value(Slicer &, Columns)> build) {
  SmallVector<DeviceGraphs::Part> parts;
  for (auto [slot, columns] : llvm::zip_equal(group.slots(), cuts))
    if (Slicer slicer(graphs, group, slot); columns.size() > 0)
      parts.push_back({slot, build(slicer, columns)});
  return parts;
}

static void gather(DeviceGraphs &graphs, Value value, Group group,
                   ArrayRef<Columns> cuts) {
  auto parts = buildParts(graphs, group, cuts, [&](Slicer &rank, Columns own) {
    return rank.slice(value, own);
  });
  graphs.exchange(value, parts, group,
                  [&](OpBuilder &builder, ValueRange local) -> Value {
                    if (local.size() == 1)
                      return local.front();
                    return kernel::ConcatOp::create(builder, value.getLoc(),
                                                    value.getType(), local);
                  });
}

static void addUp(DeviceGraphs &graphs, Operation *op, Group group,
                  const Shards &shards) {
  auto parts =
      buildParts(graphs, group, shards.inputs, [&](Slicer &rank, Columns own) {
        return rank.contribute(op, shards, own);
      });
  graphs.exchange(op->getResult(0), parts, group,
                  [&](OpBuilder &builder, ValueRange local) {
                    Value sum = local.front();
                    for (Value part : local.drop_front())
                      sum =
                          llm::AddOp::create(builder, op->getLoc(), sum, part);
                    return sum;
                  });
}

static void distribute(DeviceGraphs &graphs, Operation *op, Group group,
                       const Shards &shards) {
  if (shards.outputs.empty())
    return addUp(graphs, op, group, shards);
  if (shards.last) {
    gather(graphs, shards.last, group, shards.inputs);
    if (Value input = op->getOperand(0); input != shards.last)
      replicate(graphs, input.getDefiningOp(), group);
  }
  gather(graphs, op->getResult(0), group, shards.outputs);
}

static LogicalResult partitionModel(llm::ModelOp model, const Split &split) {
  FailureOr<Placement> placement = placeOps(model, split);
  if (failed(placement))
    return failure();
  std::vector<double> shares = split.shares;
  shares.resize(split.getCards(), 1);
  auto heads = findHeads(model.getBody().front());

  // Backwards, since the product that ends a block takes its ops along.
  DenseMap<Operation *, Shards> sharded;
  DenseSet<Operation *> taken;
  for (auto [op, group] : llvm::reverse(*placement)) {
    if (group.size == 1 || taken.contains(op))
      continue;
    if (auto shards = shard(op, llvm::is_contained(heads, op),
                            ArrayRef(shares).slice(group.first, group.size))) {
      taken.insert_range(shards->block);
      sharded[op] = std::move(*shards);
    }
  }

  DeviceGraphs graphs(model, split.getSlots());
  for (auto [op, group] : *placement) {
    if (auto shards = sharded.find(op); shards != sharded.end())
      distribute(graphs, op, group, shards->second);
    else if (!taken.contains(op))
      replicate(graphs, op, group);
  }
  model.erase();
  return graphs.finish();
}

LogicalResult compiler::partition(ModuleOp module, const PassOptions &options) {
  for (auto model : llvm::make_early_inc_range(module.getOps<llm::ModelOp>()))
    if (failed(partitionModel(model, options.split)))
      return failure();
  return success();
}
