// Turns each kernel into a launch on buffers. Equal kernels are kept once, so
// the time to generate them does not grow with the model's depth, or its
// devices.

#include "compiler/layout/ValueLayout.h"
#include "compiler/passes/Passes.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/TypeSwitch.h>
#include <mlir/IR/Dominance.h>
#include <mlir/IR/IRMapping.h>
#include <mlir/Transforms/CSE.h>
#include <mlir/Transforms/RegionUtils.h>

using namespace mlir;
using namespace llmc;
using namespace llmc::compiler;
using plan::Parameter;
using plan::Space;

namespace {

using Structure = SmallVector<uintptr_t, 0>;

class Outliner {
public:
  /// Kernels and buffers of weights go before `first`.
  explicit Outliner(kernel::EntryOp first)
      : globals(first), builder(first.getLoc(), first.getContext()) {}

  /// Adds the plan of `entry` at the end of the module.
  void outline(kernel::EntryOp entry);

private:
  void outline(kernel::FusedOp fused);
  void outline(kernel::SendOp send);
  void outline(kernel::ReceiveOp receive);
  plan::KernelOp getKernel(kernel::FusedOp fused, ArrayRef<Value> inputs);
  Value getBuffer(Value value);
  Value countTasks(kernel::FusedOp fused, Value rows);
  Value getConstant(int64_t value) {
    Value &constant = constants[value];
    if (!constant)
      constant = arith::ConstantIndexOp::create(builder, value);
    return constant;
  }
  Value multiply(Value number, int64_t factor) {
    return builder.createOrFold<arith::MulIOp>(number, getConstant(factor));
  }
  Value getParameter(Parameter parameter) {
    Value &number = parameters[parameter];
    if (!number)
      number = plan::ParameterOp::create(builder, parameter);
    return number;
  }

  OpBuilder globals;
  ImplicitLocOpBuilder builder;
  DenseMap<Structure, plan::KernelOp> kernels;
  /// Of the entry at hand. Each device has its own copy of a weight.
  int64_t slot = 0;
  DenseMap<int64_t, Value> constants;
  DenseMap<Parameter, Value> parameters;
  DenseMap<std::pair<int64_t, Value>, Value> buffers;
};

} // namespace

/// Such as matvec_4096x14336: the family, the outputs and the inputs.
static std::string describe(kernel::FusedOp fused) {
  int64_t width = 0;
  for (kernel::SegmentOp segment : fused.getSegments())
    width += segment.getWidth();
  std::string name =
      (stringifyFamily(fused.getSchedule()->getFamily()) + "_" + Twine(width))
          .str();
  if (!fused.getProducts().empty())
    name += "x" + std::to_string(kernel::getColumns(fused.getInput()));
  if (fused.getRoutes())
    name += "_experts";
  return name;
}

/// Equal for kernels that differ only in which values they read.
static Structure getStructure(kernel::FusedOp fused, ArrayRef<Value> inputs) {
  Structure structure;
  llvm::SmallDenseMap<Value, uintptr_t, 32> numbers;
  auto add = [&](auto uniqued) {
    structure.push_back(
        reinterpret_cast<uintptr_t>(uniqued.getAsOpaquePointer()));
  };
  auto define = [&](ValueRange values) {
    structure.push_back(values.size());
    for (Value value : values) {
      numbers.try_emplace(value, numbers.size());
      add(value.getType());
    }
  };
  define(inputs);
  fused->walk<WalkOrder::PreOrder>([&](Operation *op) {
    add(op->getName());
    add(op->getAttrDictionary());
    define(op->getResults());
    structure.push_back(op->getNumOperands());
    for (Value operand : op->getOperands())
      structure.push_back(numbers.at(operand));
  });
  return structure;
}

plan::KernelOp Outliner::getKernel(kernel::FusedOp fused,
                                   ArrayRef<Value> inputs) {
  // Which rows and which layer's cache it has are now up to the launch.
  llvm::scope_exit restore(
      [&, domain = fused.getDomain()] { fused.setDomain(domain); });
  fused.setDomain(kernel::Domain::Tokens);
  fused->walk([](kernel::AppendOp append) { append.setOffset(0); });
  plan::KernelOp &kernel = kernels[getStructure(fused, inputs)];
  if (kernel)
    return kernel;

  kernel = plan::KernelOp::create(globals, fused.getLoc(),
                                  describe(fused) + "_" +
                                      std::to_string(kernels.size() - 1));
  OpBuilder within(fused.getContext());
  Block *body = within.createBlock(&kernel.getBody());
  IRMapping mapping;
  for (Value input : inputs)
    mapping.map(input, body->addArgument(input.getType(), input.getLoc()));
  plan::ReturnOp::create(within, fused.getLoc(),
                         within.clone(*fused, mapping)->getResults());
  return kernel;
}

/// The op within a kernel that makes one of its results.
static Operation *getMaker(OpResult result) {
  Operation *op = result.getOwner();
  if (!isa<kernel::FusedOp, kernel::SegmentOp>(op))
    return op;
  Operation *yield = op->getRegion(0).front().getTerminator();
  return getMaker(cast<OpResult>(yield->getOperand(result.getResultNumber())));
}

Value Outliner::getBuffer(Value value) {
  Value &buffer = buffers[{slot, value}];
  if (buffer)
    return buffer;
  Operation *maker = getMaker(cast<OpResult>(value));
  auto make = [&](Space space, int64_t size, IntegerAttr offset) {
    return buffer =
               plan::BufferOp::create(builder, space, size, offset, nullptr);
  };
  if (auto step = dyn_cast<kernel::StepOp>(maker))
    return make(*plan::symbolizeSpace(stringifyStepArray(step.getArray())), 0,
                builder.getI64IntegerAttr(0));

  int64_t size = getStorageBytes(value.getType());
  if (isa<llm::WeightOp, llm::ConstantOp>(maker))
    return buffer =
               plan::BufferOp::create(globals, value.getLoc(), Space::Weights,
                                      size, nullptr, value, slot);
  if (auto append = dyn_cast<kernel::AppendOp>(maker))
    return make(append.getType().getWindow() ? Space::WindowCache
                                             : Space::Cache,
                size, append.getOffsetAttr());
  if (llvm::any_of(value.getUsers(), llvm::IsaPred<llm::OutputOp>))
    return make(Space::Logits, size, builder.getI64IntegerAttr(0));
  auto fused = value.getDefiningOp<kernel::FusedOp>();
  return make(Space::Scratch, size * (fused ? fused.getFanout() : 1), nullptr);
}

Value Outliner::countTasks(kernel::FusedOp fused, Value rows) {
  kernel::ScheduleAttr schedule = *fused.getSchedule();
  Value down;
  if (schedule.getFamily() == kernel::Family::PrefillAttention)
    down = getParameter(Parameter::QueryTiles);
  else if (int64_t experts = fused.getExpertGroups())
    down = multiply(arith::MinUIOp::create(builder, rows, getConstant(1)),
                    experts);
  else
    down = builder.createOrFold<arith::CeilDivUIOp>(
        rows, getConstant(schedule.getTokens()));
  Value tiles = multiply(down, schedule.getTiles());
  if (schedule.getResident() == 0)
    return tiles;
  Value limit =
      multiply(getParameter(Parameter::Processors), schedule.getResident());
  return arith::MinUIOp::create(builder, tiles, limit);
}

static Parameter getRows(kernel::Domain domain) {
  return domain == kernel::Domain::Tokens ? Parameter::Tokens
                                          : Parameter::LogitRows;
}

void Outliner::outline(kernel::FusedOp fused) {
  SetVector<Value> inputs;
  getUsedValuesDefinedAbove(fused.getBody(), inputs);
  SmallVector<Value> arguments;
  for (Value input : inputs)
    arguments.push_back(getBuffer(input));
  for (Value result : fused.getResults())
    arguments.push_back(getBuffer(result));

  Value rows =
      multiply(getParameter(getRows(fused.getDomain())), fused.getFanout());
  Value tasks = countTasks(fused, rows);
  plan::LaunchOp::create(builder,
                         getKernel(fused, inputs.getArrayRef()).getSymName(),
                         rows, tasks, arguments);
}

void Outliner::outline(kernel::SendOp send) {
  Value rows = send.getInput();
  auto fused = rows.getDefiningOp<kernel::FusedOp>();
  plan::SendOp::create(
      builder, getBuffer(rows), send.getMessage(),
      getRows(fused ? fused.getDomain()
                    : rows.getDefiningOp<kernel::ReceiveOp>().getDomain()));
}

void Outliner::outline(kernel::ReceiveOp receive) {
  plan::ReceiveOp::create(builder, getBuffer(receive), receive.getMessage(),
                          getRows(receive.getDomain()));
}

void Outliner::outline(kernel::EntryOp entry) {
  builder.setInsertionPointToEnd(entry->getBlock());
  slot = entry.getSlot();
  constants.clear();
  parameters.clear();
  auto plan = plan::EntryOp::create(builder, entry.getMaxTokens(),
                                    entry.getMaxLogitRows(), slot);
  builder.createBlock(&plan.getBody());
  for (Operation &op : entry.getOps())
    TypeSwitch<Operation *>(&op)
        .Case<kernel::FusedOp, kernel::SendOp, kernel::ReceiveOp>(
            [&](auto known) { outline(known); });
  IRRewriter rewriter(builder);
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, plan);
}

LogicalResult compiler::outlineKernels(ModuleOp module, const PassOptions &) {
  auto entries = llvm::to_vector(module.getOps<kernel::EntryOp>());
  if (entries.empty())
    return success();
  for (kernel::EntryOp entry : entries)
    for (auto fused : entry.getOps<kernel::FusedOp>())
      if (!fused.getSchedule())
        return fused.emitOpError("has no schedule");
  Outliner outliner(entries.front());
  for (kernel::EntryOp entry : entries)
    outliner.outline(entry);
  for (kernel::EntryOp entry : entries)
    entry.erase();
  return success();
}
