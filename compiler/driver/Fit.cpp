// Turns a memory plan into a compile's options, or into its refusal.

#include "compiler/driver/Fit.h"

#include "compiler/artifact/Plans.h"
#include "compiler/driver/Lower.h"
#include "compiler/driver/Remedies.h"
#include "compiler/support/Error.h"

#include <fmt/ranges.h>

using namespace llmc;
using namespace llmc::compiler;

static void checkCards(const CompileOptions &options) {
  const Cards &cards = options.cards;
  std::vector<uint64_t> capacities = cards.getCapacities();
  if (options.offload && llvm::all_of(options.targets, isCpu))
    fail("--offload moves work from a GPU to the CPU, and no target is a GPU; "
         "name one with --target");
  if (options.offload && capacities.empty())
    fail("--offload needs to know what the cards hold; give their size with "
         "--vram");
  if (!cards.sizes.empty() || cards.localSizes.empty())
    return;
  if (capacities.empty())
    options.note(fmt::format(
        "this machine has {} of the {} cards, so their memory is not checked; "
        "--vram gives it",
        cards.localSizes.size(), cards.count()));
  else
    options.note(fmt::format(
        "fitting the model to this machine: --vram {}",
        fmt::join(llvm::map_to_vector(capacities, spellSize), ",")));
}

MemoryPlan compiler::planMemory(const ImportedModel &model,
                                const CompileOptions &options) {
  checkCards(options);
  Fitter fitter(model, options);
  MemoryPlan plan = fitter.fit(options);
  if (!plan.fits())
    plan.remedies = findRemedies(fitter, options, plan);
  else if (plan.narrowsCache)
    options.note(fmt::format(
        "an f16 cache of {} tokens does not fit, so the cache is int8; --kv "
        "chooses otherwise",
        fitter.getWantedContext(options)));
  return plan;
}

static void noteChoices(const MemoryPlan &plan, const CompileOptions &options) {
  if (!options.context && plan.context < plan.trainedContext &&
      plan.hasLimits())
    options.note(
        fmt::format("the longest context that fits is {}", plan.context));
  if (plan.split.getSlots() > 1)
    options.note(describe(plan.split));
  if (plan.host)
    options.note(fmt::format("the CPU's part takes {} of memory",
                             printBytes(plan.host->getTotal())));
}

CompileOptions compiler::fitOptions(const ImportedModel &model,
                                    CompileOptions options) {
  const Cards &cards = options.cards;
  bool hasChoices = options.offload || cards.stages > 1 ||
                    !cards.sizes.empty() || !cards.localSizes.empty();
  options.split.ranks = cards.ranks;
  if (!hasChoices)
    return options;

  MemoryPlan plan = planMemory(model, options);
  if (!plan.fits())
    fail("the model does not fit, so nothing was compiled\n\n{}",
         llvm::StringRef(plan.print()).rtrim().str());
  noteChoices(plan, options);
  options.context = plan.context;
  if (plan.narrowsCache)
    options.cacheFormat = llm::CacheFormat::Int8;
  options.split = plan.split;
  // Otherwise a CPU target is an alternative to the cards, with no limit.
  if (options.offload)
    options.targets = selectTargets(options, plan.split.usesHost());
  return options;
}
