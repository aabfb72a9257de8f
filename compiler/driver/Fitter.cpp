// Tries the balancer's proposals on the compiler's own passes.

#include "compiler/driver/Fitter.h"

#include "compiler/driver/Balancer.h"
#include "compiler/driver/Lower.h"
#include "compiler/driver/ModelInfo.h"
#include "compiler/support/Bisect.h"
#include "compiler/support/Error.h"
#include "compiler/target/Target.h"

using namespace mlir;
using namespace llmc;
using namespace llmc::compiler;

/// The first is nearly always right, and the second has learned from it.
static constexpr int maxProposals = 6;

static bool isForCpus(const CompileOptions &options) {
  return llvm::all_of(options.targets, isCpu);
}

/// Each card with its capacity and reserve, and nothing on it.
static std::vector<DeviceUse> getEmptyCards(const CompileOptions &options) {
  std::vector<uint64_t> capacities = options.cards.getCapacities();
  capacities.resize(options.cards.count());
  std::vector<DeviceUse> cards;
  cards.reserve(capacities.size());
  for (uint64_t capacity : capacities)
    cards.push_back({.reserve = isForCpus(options)
                                    ? options.cards.reserve.value_or(0)
                                    : options.cards.getReserve(capacity),
                     .capacity = capacity});
  return cards;
}

/// Cards of unknown sizes get equal ones.
static std::vector<double> getBudgets(const CompileOptions &options) {
  std::vector<double> budgets;
  for (const DeviceUse &card : getEmptyCards(options))
    budgets.push_back(std::max(card.capacity, card.reserve + 1) - card.reserve);
  return budgets;
}

Fitter::Fitter(const ImportedModel &model, const CompileOptions &options)
    : source(*model.module), info(describeModel(model, options)) {
  source.walk([&](llm::WeightOp weight) {
    if (auto matrix = dyn_cast<llm::MatrixType>(weight.getType()))
      areWeightsFloats &= matrix.getFormat().isPlain();
  });
}

const Fitter::Graph &Fitter::getGraph(const CompileOptions &options) {
  GraphKey key = {options.quantBits, options.cacheFormat};
  if (auto known = graphs.find(key); known != graphs.end())
    return known->second;
  OwningOpRef<ModuleOp> module = source.clone();
  Lowerer(options).run(Phase::Llm, *module);
  auto model = cast<llm::ModelOp>(module->front());
  const Target *target = selectTargets(options, /*usesHost=*/false).front();
  std::string format = nameCacheFormats(model);
  Graph graph = {std::move(module), Weighing(model, target->getGenerator()),
                 format.empty() ? "f16" : format};
  return graphs.emplace(key, std::move(graph)).first->second;
}

int64_t Fitter::countLayers(const CompileOptions &options) {
  return std::ssize(getGraph(options).weighing.layers);
}

uint32_t Fitter::getWantedContext(const CompileOptions &options) const {
  return options.context ? options.context
                         : std::min(usualContext, info->max_context);
}

MemoryPlan Fitter::measure(const CompileOptions &options, const Split &split) {
  const Graph &graph = getGraph(options);
  CompileOptions dealt = options;
  dealt.split = split;
  dealt.targets = selectTargets(options, split.usesHost());
  const Sizes &sizes = lowered
                           .try_emplace({&graph, options.sequences, split},
                                        *graph.module, *info, dealt)
                           .first->second;

  MemoryPlan plan = {.model = info->name,
                     .cacheFormat = graph.cacheFormat,
                     .sequences = options.sequences,
                     .trainedContext = info->max_context,
                     .split = split,
                     .devices = getEmptyCards(options),
                     .isForCpus = isForCpus(options)};
  auto fill = [&](uint32_t context) {
    std::vector<DeviceUse> uses = sizes.measure(plan.context = context);
    for (auto [card, use] : llvm::zip(plan.devices, uses))
      card = {use.weights, use.cache, use.scratch, card.reserve, card.capacity};
    if (split.usesHost())
      plan.host = uses.back();
    return llvm::all_of(plan.devices, std::mem_fn(&DeviceUse::fits));
  };
  // A token's place in the cache is an int32.
  int64_t limit = std::min<uint64_t>(
      info->max_context,
      INT32_MAX / options.sequences / kernel::pageTokens * kernel::pageTokens);
  plan.maxContext =
      findFirst(0, limit, [&](int64_t context) { return !fill(context + 1); });
  bool takesLongest = !options.context && plan.hasLimits() && plan.maxContext;
  fill(takesLongest ? plan.maxContext : getWantedContext(options));
  return plan;
}

MemoryPlan Fitter::chooseSplit(const CompileOptions &options) {
  const Cards &cards = options.cards;
  if (cards.stages > countLayers(options))
    fail("--pp {} needs a layer for each stage, and {} has {}", cards.stages,
         info->name, countLayers(options));
  Balancer balancer(getGraph(options).weighing, getBudgets(options),
                    cards.ranks, options.sequences, options.offload);
  uint32_t wanted = getWantedContext(options);
  bool seeksLongest = !options.context && !cards.getCapacities().empty();

  std::optional<MemoryPlan> best;
  for (int round = 0; round < maxProposals; ++round) {
    uint32_t context =
        seeksLongest ? balancer.guessContext(info->max_context) : wanted;
    if (options.offload)
      context = std::max(context, wanted);
    MemoryPlan plan = measure(options, balancer.propose(context));
    if (!best || plan.maxContext >= best->maxContext)
      best = plan;
    if (plan.maxContext >= wanted)
      break;
    balancer.learn(plan);
    if (!options.offload &&
        !balancer.mayFit(seeksLongest ? best->maxContext + 1 : wanted))
      break;
  }
  return *best;
}

bool Fitter::hasRoomFor(const CompileOptions &options) {
  return options.cards.getCapacities().empty() ||
         getGraph(options).weighing.getTotal(getWantedContext(options),
                                             options.sequences) <=
             llvm::sum_of(getBudgets(options));
}

std::optional<CompileOptions>
Fitter::narrowCache(const CompileOptions &options) {
  // A model's text may have chosen for itself.
  if (options.cacheFormat || getGraph(options).cacheFormat != "f16")
    return std::nullopt;
  CompileOptions narrowed = options;
  narrowed.cacheFormat = llm::CacheFormat::Int8;
  return narrowed;
}

bool Fitter::mayFit(const CompileOptions &options) {
  return options.offload || hasRoomFor(narrowCache(options).value_or(options));
}

MemoryPlan Fitter::fit(const CompileOptions &options) {
  std::optional<CompileOptions> narrowed = narrowCache(options);
  if (!narrowed)
    return chooseSplit(options);
  if (options.offload || hasRoomFor(options))
    if (MemoryPlan plan = chooseSplit(options);
        plan.maxContext >= getWantedContext(options) || !plan.hasLimits())
      return plan;
  MemoryPlan plan = chooseSplit(*narrowed);
  plan.narrowsCache = true;
  return plan;
}
