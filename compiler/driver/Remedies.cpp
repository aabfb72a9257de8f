// Plans each remedy as if the user had asked for it.

#include "compiler/driver/Remedies.h"

#include "compiler/artifact/Plans.h"
#include "compiler/support/Bisect.h"
#include "compiler/support/Error.h"

#include <fmt/ranges.h>

using namespace llmc;
using namespace llmc::compiler;

namespace {

class Search {
public:
  Search(Fitter &fitter, const CompileOptions &options,
         const MemoryPlan &failed)
      : fitter(fitter), options(options), failed(failed) {}

  void narrowCache();
  void shortenContext();
  void dropSequences();
  void cutReserve();
  void quantize();
  void offload();
  void addStages();
  void enlargeCards();

  std::vector<Remedy> remedies;

private:
  /// The plan for the options after `change`, if it has the wanted context.
  std::optional<MemoryPlan>
  attempt(llvm::function_ref<void(CompileOptions &)> change);
  void add(const MemoryPlan &plan, std::vector<std::string> words,
           std::string cost);

  Fitter &fitter;
  const CompileOptions &options;
  const MemoryPlan &failed;
};

} // namespace

std::optional<MemoryPlan>
Search::attempt(llvm::function_ref<void(CompileOptions &)> change) try {
  CompileOptions changed = options;
  change(changed);
  if (!fitter.mayFit(changed))
    return std::nullopt;
  MemoryPlan plan = fitter.fit(changed);
  if (plan.maxContext < fitter.getWantedContext(changed))
    return std::nullopt;
  return plan;
} catch (const Error &) {
  // The model cannot be compiled that way.
  return std::nullopt;
}

void Search::add(const MemoryPlan &plan, std::vector<std::string> words,
                 std::string cost) {
  // The choices that were left open are part of the cost.
  if (plan.narrowsCache)
    cost += "; int8 cache";
  if (!options.context)
    cost += fmt::format("; context {}", plan.context);
  remedies.push_back({std::move(words), std::move(cost)});
}

void Search::narrowCache() {
  constexpr std::pair<llm::CacheFormat, const char *> formats[] = {
      {llm::CacheFormat::Int8,
       "keys and values keep 8 bits, which costs little accuracy"},
      {llm::CacheFormat::Int4,
       "values keep only 4 bits, which costs more accuracy"}};
  for (auto [format, cost] : formats)
    if (format > options.cacheFormat.value_or(llm::CacheFormat::Int8))
      if (auto plan = attempt([&](auto &next) { next.cacheFormat = format; }))
        add(*plan, {"--kv", stringifyCacheFormat(format).str()}, cost);
}

void Search::shortenContext() {
  if (failed.maxContext == 0)
    return;
  if (auto plan =
          attempt([&](auto &next) { next.context = failed.maxContext; }))
    add(*plan, {"--context", std::to_string(plan->context)},
        fmt::format("a sequence has {} tokens fewer",
                    failed.context - plan->context));
}

void Search::dropSequences() {
  // The cache grows with the sequences as it does with the context.
  uint32_t sequences = std::max<uint64_t>(
      uint64_t{failed.sequences} * failed.maxContext / failed.context, 1);
  if (sequences == failed.sequences)
    return;
  if (auto plan = attempt([&](auto &next) { next.sequences = sequences; }))
    add(*plan, {"--sequences", std::to_string(sequences)},
        "fewer sequences run at once");
}

/// A round number of bytes, of at most a sixteenth of `bytes`.
static uint64_t getRoundStep(uint64_t bytes) {
  return std::clamp<uint64_t>(std::bit_floor(bytes / 16), 1, 1 << 30);
}

void Search::cutReserve() {
  uint64_t reserve = UINT64_MAX, least = 0;
  for (const DeviceUse &card : failed.devices) {
    reserve = std::min(
        reserve, card.capacity - std::min(card.capacity, card.getAllocated()));
    // The driver's part of the usual reserve.
    least = std::max(least, card.reserve * 3 / 8);
  }
  reserve -= reserve % getRoundStep(reserve);
  if (options.cards.reserve || failed.isForCpus || reserve < least)
    return;
  if (auto plan = attempt([&](auto &next) { next.cards.reserve = reserve; }))
    add(*plan, {"--reserve", spellSize(reserve)},
        "it may not load on a card that also draws a desktop");
}

void Search::quantize() {
  for (int bits : {8, 4}) {
    if (!fitter.hasFloatWeights() ||
        (options.quantBits && options.quantBits <= bits))
      continue;
    if (auto plan = attempt([&](auto &next) { next.quantBits = bits; }))
      return add(*plan, {"--quant", fmt::format("int{}", bits)},
                 fmt::format("weights keep {} bits, which costs {} accuracy",
                             bits, bits == 8 ? "little" : "some"));
  }
}

void Search::offload() {
  if (options.offload || failed.isForCpus)
    return;
  auto plan = attempt([](auto &next) { next.offload = true; });
  if (!plan || !plan->host)
    return;
  Split host = plan->split;
  host.ranks = 1;
  host.stageLayers.clear();
  bool computes = host.hostLayers || host.hostMixtures;
  add(*plan, {"--offload"},
      fmt::format("{}, which takes {}{} of its memory", describe(host),
                  computes ? "more time and " : "",
                  printBytes(plan->host->getTotal())));
}

/// This machine's other cards, or else more of the last size.
static Cards withStages(Cards cards, int64_t stages) {
  std::vector<uint64_t> sizes = cards.getCapacities();
  cards.stages = stages;
  if (std::ssize(cards.getCapacities()) != cards.count()) {
    sizes.resize(llvm::all_equal(sizes) ? 1 : cards.count(), sizes.back());
    cards.sizes = sizes;
  }
  return cards;
}

/// Whole heads and groups can load one rank far more than another, which a
/// weighing does not show. More stages only spread each rank's load.
static bool mayHoldEachRank(const Cards &cards, const MemoryPlan &failed) {
  std::vector<double> room(cards.ranks);
  for (auto [slot, capacity] : llvm::enumerate(cards.getCapacities()))
    room[slot % cards.ranks] += capacity;
  for (auto [slot, use] : llvm::enumerate(failed.devices))
    room[slot % cards.ranks] -= use.weights;
  return *llvm::min_element(room) > 0;
}

void Search::addStages() {
  const Cards &cards = options.cards;
  int64_t most = std::min(maxCards / cards.ranks, fitter.countLayers(options));
  int64_t stages = findFirst(cards.stages + 1, most + 1, [&](int64_t tried) {
    CompileOptions next = options;
    next.cards = withStages(cards, tried);
    return fitter.mayFit(next) && mayHoldEachRank(next.cards, failed);
  });
  // Layers are dealt whole, so a card or two more may be needed.
  for (most = std::min(most, stages + 2); stages <= most; ++stages) {
    Cards more = withStages(cards, stages);
    auto plan = attempt([&](auto &next) { next.cards = more; });
    if (!plan)
      continue;
    std::vector<std::string> words = {"--pp", std::to_string(stages)};
    if (more.sizes != cards.sizes)
      llvm::append_values(
          words, "--vram",
          fmt::to_string(
              fmt::join(llvm::map_to_vector(more.sizes, spellSize), ",")));
    return add(*plan, words,
               fmt::format("it takes {} {}", more.count(),
                           failed.isForCpus ? "processes" : "cards"));
  }
}

void Search::enlargeCards() {
  uint64_t needed = 0;
  for (const DeviceUse &card : failed.devices)
    needed = std::max(needed, card.getAllocated());
  uint64_t step = getRoundStep(needed);
  uint64_t size =
      step * findFirst(1, INT32_MAX, [&](int64_t steps) {
        return needed + (failed.isForCpus
                             ? failed.devices.front().reserve
                             : options.cards.getReserve(steps * step)) <=
               steps * step;
      });
  std::vector<std::string> words = {"--vram", spellSize(size)};
  // The list that this replaces may have been what gave the stages.
  if (options.cards.sizes.size() > 1 && options.cards.stages > 1)
    llvm::append_values(words, "--pp", std::to_string(options.cards.stages));
  if (auto plan = attempt([&](auto &next) { next.cards.sizes = {size}; }))
    add(*plan, words, "it takes more memory");
}

std::vector<Remedy> compiler::findRemedies(Fitter &fitter,
                                           const CompileOptions &options,
                                           const MemoryPlan &failed) {
  Search search(fitter, options, failed);
  search.narrowCache();
  search.shortenContext();
  search.dropSequences();
  search.cutReserve();
  search.quantize();
  search.offload();
  search.addStages();
  search.enlargeCards();
  return search.remedies;
}
