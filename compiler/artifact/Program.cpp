// Flattens entries into launches and a table of expressions.

#include "compiler/artifact/Program.h"

#include "compiler/artifact/Costs.h"

#include <llvm/ADT/TypeSwitch.h>

#include <map>

using namespace mlir;
using namespace llmc;
using namespace llmc::compiler;
using schema::Operator;

namespace {

class Translator {
public:
  explicit Translator(schema::ProgramT &program) : program(program) {}

  schema::KernelT &addKernel(StringRef name, KernelResources resources,
                             uint32_t offset);
  void addEntry(plan::EntryOp entry);
  void addPools(plan::EntryOp entry);
  void addSampler(const Sampler &sampler);
  void addProbes(const Routines &routines);

private:
  uint32_t intern(Operator op, uint64_t lhs, uint32_t rhs = 0);
  uint32_t getExpression(Value number);
  uint32_t getParameter(schema::Parameter parameter) {
    return intern(Operator::Parameter, llvm::to_underlying(parameter));
  }
  uint32_t apply(Operator op, uint32_t expression, uint64_t constant) {
    return intern(op, expression, intern(Operator::Constant, constant));
  }
  uint32_t getPerToken(uint64_t bytes) {
    return apply(Operator::Multiply, getParameter(schema::Parameter::Tokens),
                 bytes);
  }
  uint32_t getCount(Count count, uint32_t rows, int64_t fanout);
  uint32_t getCost(const Cost &cost, uint32_t rows, int64_t fanout);
  schema::Argument getArgument(plan::BufferOp buffer);
  uint32_t getExtent(plan::BufferOp buffer);
  plan::KernelOp getKernel(plan::LaunchOp launch) {
    return symbols.lookupNearestSymbolFrom<plan::KernelOp>(
        launch, launch.getKernelAttr());
  }
  std::unique_ptr<schema::LaunchT> translate(plan::LaunchOp op);

  schema::ProgramT &program;
  llvm::StringMap<uint32_t> kernels;
  SymbolTableCollection symbols;
  std::map<std::tuple<Operator, uint64_t, uint32_t>, uint32_t> expressions;
};

} // namespace

uint32_t Translator::intern(Operator op, uint64_t lhs, uint32_t rhs) {
  auto [place, isNew] =
      expressions.try_emplace({op, lhs, rhs}, expressions.size());
  if (isNew)
    program.expressions.emplace_back(lhs, rhs, op);
  return place->second;
}

uint32_t Translator::getExpression(Value number) {
  Operation *op = number.getDefiningOp();
  auto binary = [&](Operator kind) {
    uint32_t lhs = getExpression(op->getOperand(0));
    return intern(kind, lhs, getExpression(op->getOperand(1)));
  };
  return TypeSwitch<Operation *, uint32_t>(op)
      .Case([&](arith::ConstantIndexOp constant) {
        return intern(Operator::Constant, constant.value());
      })
      .Case([&](plan::ParameterOp parameter) {
        return intern(Operator::Parameter,
                      llvm::to_underlying(parameter.getParameter()));
      })
      .Case([&](arith::MulIOp) { return binary(Operator::Multiply); })
      .Case([&](arith::CeilDivUIOp) { return binary(Operator::CeilDivide); })
      .Case([&](arith::MinUIOp) { return binary(Operator::Min); });
}

uint32_t Translator::getCount(Count count, uint32_t rows, int64_t fanout) {
  switch (count) {
  case Count::One:
    return intern(Operator::Constant, 1);
  case Count::Rows:
    return rows;
  case Count::Tokens:
    return apply(Operator::CeilDivide, rows, fanout);
  case Count::Keys:
    return getParameter(schema::Parameter::Keys);
  case Count::Scores:
    return getParameter(schema::Parameter::Scores);
  case Count::WindowKeys:
    return getParameter(schema::Parameter::WindowKeys);
  case Count::WindowScores:
    return getParameter(schema::Parameter::WindowScores);
  }
  llvm_unreachable("a count is unknown");
}

uint32_t Translator::getCost(const Cost &cost, uint32_t rows, int64_t fanout) {
  uint32_t sum = intern(Operator::Constant, 0);
  for (auto [term, factor] : cost) {
    uint32_t count = getCount(term.count, rows, fanout);
    if (term.limit)
      count = apply(Operator::Min, count, term.limit);
    sum = intern(Operator::Add, sum, apply(Operator::Multiply, count, factor));
  }
  return sum;
}

schema::Argument Translator::getArgument(plan::BufferOp buffer) {
  uint64_t offset = *buffer.getOffset();
  return {buffer.getSpace() == plan::Space::Scratch
              ? getPerToken(offset)
              : intern(Operator::Constant, offset),
          static_cast<schema::Space>(buffer.getSpace())};
}

uint32_t Translator::getExtent(plan::BufferOp buffer) {
  if (buffer.getSpace() == plan::Space::Scratch)
    return getPerToken(buffer.getSize());
  if (buffer.getSpace() == plan::Space::Logits)
    return apply(Operator::Multiply, getParameter(schema::Parameter::LogitRows),
                 buffer.getSize());
  return intern(Operator::Constant, buffer.getSize());
}

schema::KernelT &Translator::addKernel(StringRef name,
                                       KernelResources resources,
                                       uint32_t offset) {
  kernels[name] = program.kernels.size();
  auto &kernel =
      program.kernels.emplace_back(std::make_unique<schema::KernelT>());
  kernel->name = name;
  kernel->offset = offset;
  kernel->threads = resources.threads;
  kernel->local_bytes = resources.localBytes;
  kernel->overlaps = resources.overlaps;
  return *kernel;
}

void Translator::addEntry(plan::EntryOp op) {
  auto &entry =
      program.entries.emplace_back(std::make_unique<schema::EntryT>());
  entry->max_tokens = op.getMaxTokens();
  entry->max_logit_rows = op.getMaxLogitRows();
  uint64_t scratch = 0;
  for (auto buffer : op.getOps<plan::BufferOp>())
    if (buffer.getSpace() == plan::Space::Scratch)
      scratch = std::max(scratch, buffer.getEnd());
  entry->scratch_bytes = getPerToken(scratch);

  for (Operation &step : op.getOps())
    TypeSwitch<Operation *>(&step)
        .Case([&](plan::LaunchOp launch) {
          entry->launches.push_back(translate(launch));
        })
        .Case<plan::SendOp, plan::ReceiveOp>([&](auto transfer) {
          entry->transfers.emplace_back(
              getArgument(plan::getBuffers(transfer).front()),
              transfer.getMessage(), entry->launches.size());
        });
}

std::unique_ptr<schema::LaunchT> Translator::translate(plan::LaunchOp op) {
  auto launch = std::make_unique<schema::LaunchT>();
  launch->kernel = kernels.at(op.getKernel());
  launch->tasks = getExpression(op.getTasks());
  uint32_t rows = getExpression(op.getRows());
  launch->arguments = {{rows, schema::Space::Value},
                       {launch->tasks, schema::Space::Value}};
  launch->extents.resize(launch->arguments.size(),
                         intern(Operator::Constant, 0));
  for (plan::BufferOp buffer : plan::getBuffers(op)) {
    launch->arguments.push_back(getArgument(buffer));
    launch->extents.push_back(getExtent(buffer));
  }

  plan::KernelOp kernel = getKernel(op);
  int64_t fanout = kernel.getFused().getFanout();
  launch->bytes = getCost(countBytes(op, kernel), rows, fanout);
  launch->operations = getCost(countOperations(kernel), rows, fanout);
  return launch;
}

void Translator::addSampler(const Sampler &sampler) {
  using schema::Space;
  if (sampler.stages.empty())
    return;
  uint32_t rows = getParameter(schema::Parameter::LogitRows);
  program.sampler = std::make_unique<schema::EntryT>();
  program.sampler->scratch_bytes =
      apply(Operator::Multiply, rows, sampler.scratchBytes);
  for (const Routine &stage : sampler.stages) {
    auto &launch = program.sampler->launches.emplace_back(
        std::make_unique<schema::LaunchT>());
    launch->kernel = kernels.at(stage.name);
    launch->tasks = apply(Operator::Multiply, rows, stage.tasks);
    launch->arguments = {{rows, Space::Value}, {launch->tasks, Space::Value}};
    for (Space space :
         {Space::Logits, Space::SamplingRequests, Space::Scratch, Space::Picks})
      launch->arguments.emplace_back(intern(Operator::Constant, 0), space);
  }
}

void Translator::addProbes(const Routines &routines) {
  for (auto [probe, resource] :
       llvm::zip_equal(routines.probes, schema::EnumValuesResource()))
    program.probes.emplace_back(probe.work, kernels.at(probe.routine.name),
                                probe.routine.tasks, resource);
}

void Translator::addPools(plan::EntryOp entry) {
  std::map<uint32_t, uint64_t> bytesByWindow = {{0, 0}};
  for (auto launch : entry.getOps<plan::LaunchOp>())
    for (Type type : getKernel(launch).getBody().getArgumentTypes())
      if (auto cache = dyn_cast<kernel::CacheType>(type))
        bytesByWindow[cache.getWindow()] = cache.getStride();
  for (auto [window, bytes] : bytesByWindow) {
    auto &pool = program.pools.emplace_back(std::make_unique<schema::PoolT>());
    pool->page_tokens = kernel::pageTokens;
    pool->page_bytes = bytes;
    pool->window = window;
  }
}

bool compiler::givesLogits(plan::EntryOp entry) {
  return llvm::any_of(entry.getOps<plan::BufferOp>(),
                      [](plan::BufferOp buffer) {
                        return buffer.getSpace() == plan::Space::Logits;
                      });
}

std::unique_ptr<schema::ProgramT>
compiler::translateProgram(const CompiledTarget &compiled, uint32_t slot) {
  const TargetDescription &target = compiled.target->description;
  auto program = std::make_unique<schema::ProgramT>();
  program->target = target.name;
  program->device = target.device;
  program->architecture = target.architecture;
  program->slot = slot;
  program->query_tile =
      compiled.target->getGenerator().getConventions().queryTile;

  ModuleOp plan = *compiled.plan;
  Translator translator(*program);
  auto addKernel = [&](StringRef name) -> schema::KernelT & {
    return translator.addKernel(name, compiled.resources.lookup(name),
                                compiled.binary.offsets.lookup(name));
  };
  for (auto kernel : plan.getOps<plan::KernelOp>())
    addKernel(kernel.getSymName()).arithmetic =
        multipliesIntegers(kernel) ? schema::Resource::IntegerOperations
                                   : schema::Resource::FloatOperations;
  for (const Routine &routine : compiled.routines.getAll())
    addKernel(routine.name);
  auto entries = llvm::filter_to_vector(
      plan.getOps<plan::EntryOp>(),
      [&](plan::EntryOp entry) { return entry.getSlot() == slot; });
  for (plan::EntryOp entry : entries)
    translator.addEntry(entry);
  translator.addPools(entries.front());
  if (givesLogits(entries.front()))
    translator.addSampler(compiled.routines.sampler);
  translator.addProbes(compiled.routines);
  return program;
}
