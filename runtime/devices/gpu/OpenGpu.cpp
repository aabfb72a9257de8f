// Finds a card for each slot.

#include "runtime/devices/gpu/OpenGpu.h"

#include "runtime/devices/doctor/Diagnosis.h"
#include "runtime/devices/doctor/Targets.h"
#include "runtime/devices/gpu/OpenCard.h"
#include "runtime/devices/gpu/Seating.h"

namespace llmc::runtime {
namespace {

using schema::DeviceKind;

class CardSearch {
public:
  CardSearch(const Artifact &artifact, std::span<const Vacancy> vacancies,
             const llmc_session_options &options)
      : artifact(artifact), vacancies(vacancies), options(options) {}

  /// Starts the vendor's driver, if any slot has a use for it.
  void addCards(DeviceKind kind, const Host &host, uint32_t earlierCards);
  /// None unless every slot gets one.
  Devices open();
  [[noreturn]] void explainFailure() const;

private:
  bool isWanted(const CardCandidate &candidate) const;
  bool fits(const Vacancy &vacancy, CardCandidate &candidate) const;
  /// A card for each slot, or none at all.
  std::vector<size_t> assign();

  const Artifact &artifact;
  std::span<const Vacancy> vacancies;
  const llmc_session_options &options;
  /// Those that some slot may take.
  std::vector<CardCandidate> cards;
  /// Why each vendor offers no more; and why a card that should work does not.
  std::string absences, refusal;
};

bool CardSearch::isWanted(const CardCandidate &candidate) const {
  return std::ranges::any_of(vacancies, [&](const Vacancy &vacancy) {
    return candidate.suits(vacancy);
  });
}

void CardSearch::addCards(DeviceKind kind, const Host &host,
                          uint32_t earlierCards) {
  std::vector<const schema::Program *> programs;
  int highest = 0;
  for (const Vacancy &vacancy : vacancies)
    for (const schema::Program *program : vacancy.programs)
      if (program->device() == kind) {
        programs.push_back(program);
        highest = std::max(highest, vacancy.request.card.value_or(0));
      }
  if (programs.empty())
    return;
  auto explain = [&](const auto &...parts) {
    absences += concatenate("\n  ", listTargets(programs), ": ", parts...);
  };

  std::shared_ptr<const Driver> driver;
  try {
    driver = startDriver(kind, host);
  } catch (const NoGpu &reason) {
    explain(reason.what());
    return;
  }
  std::vector<Card> found = driver->findCards();
  std::string hiding = describeVisibility(kind);
  if (highest >= std::ssize(found))
    refusal =
        concatenate("there is no ", driver->facts.vendor, " GPU ", highest,
                    "; they are numbered from 0 to ", found.size() - 1,
                    hiding.empty() ? "" : ", as ", hiding);

  size_t first = cards.size();
  for (const Card &card : found) {
    CardCandidate candidate(driver, kind, card);
    if (isWanted(candidate))
      cards.push_back(std::move(candidate));
    else if (card.isIntegrated)
      explain(card.name,
              " is integrated, and is used only if the device is "
              "named as ",
              candidate.place);
    else if (!candidate.canRun(programs))
      explain(card.name, " is ", adviseTarget(driver->describeTarget(card)));
  }
  if (!hiding.empty())
    explain("more may be hidden, as ", hiding);
  if (std::span added = std::span(cards).subspan(first); !added.empty())
    std::ranges::rotate(added, added.begin() + earlierCards % added.size());
}

bool CardSearch::fits(const Vacancy &vacancy, CardCandidate &candidate) const {
  // With nothing to choose from, the session's own check will do.
  if (cards.size() == 1)
    return true;
  const schema::Program &program = candidate.findBest(vacancy);
  return findFootprint(artifact.model(), artifact.planOf(program), program,
                       artifact.weightBytes(program), options)
             .total() <= candidate.measureFreeBytes();
}

std::vector<size_t> CardSearch::assign() {
  std::vector<size_t> assigned(vacancies.size());
  std::vector<bool> isNamed(cards.size());
  std::vector<size_t> unnamed;
  for (size_t slot = 0; slot < vacancies.size(); ++slot) {
    if (!vacancies[slot].request.card) {
      unnamed.push_back(slot);
      continue;
    }
    auto card = std::ranges::find_if(cards, [&](const CardCandidate &other) {
      return other.suits(vacancies[slot]);
    });
    if (card == cards.end())
      return {};
    assigned[slot] = card - cards.begin();
    isNamed[assigned[slot]] = true;
  }

  auto suits = [&](size_t slot, size_t card) {
    return !isNamed[card] && cards[card].suits(vacancies[slot]);
  };
  Seating seating(vacancies.size(), cards.size());
  for (size_t slot : unnamed)
    seating.seat(slot, [&](size_t moved, size_t card) {
      return suits(moved, card) && fits(vacancies[moved], cards[card]);
    });
  // One that fits nowhere still gets a card, whose numbers the error can give.
  for (size_t slot : unnamed)
    if (!seating.seat(slot, suits))
      return {};
  for (size_t slot : unnamed)
    assigned[slot] = seating.cardOf[slot].value_or(0);
  return assigned;
}

Devices CardSearch::open() {
  std::vector<size_t> assigned = assign();
  Devices devices;
  while (devices.size() < assigned.size()) {
    size_t card = assigned[devices.size()];
    if (auto device = cards[card].open(artifact, vacancies[devices.size()],
                                       options.threads, refusal)) {
      devices.push_back(std::move(device));
    } else {
      devices.clear();
      assigned = assign();
    }
  }
  return devices;
}

void CardSearch::explainFailure() const {
  if (!refusal.empty())
    fail(LLMC_NO_DEVICE, refusal);
  if (cards.empty())
    throw NoGpu(absences);
  std::string list;
  for (const CardCandidate &candidate : cards)
    list += concatenate(list.empty() ? "" : ", ", candidate.place);
  fail(LLMC_NO_DEVICE, artifact.path(), " needs ", vacancies.size(),
       " GPUs here, and there are too few that suit it (", list,
       "); compile it with a smaller --pp or --tp, or with --offload",
       absences);
}

} // namespace

Devices openGpuDevices(const Artifact &artifact,
                       std::span<const Vacancy> vacancies,
                       const llmc_session_options &options, const Host &host,
                       uint32_t earlierCards) {
  CardSearch search(artifact, vacancies, options);
  for (DeviceKind kind : {DeviceKind::Cuda, DeviceKind::Hip}) {
    search.addCards(kind, host, earlierCards);
    if (Devices devices = search.open(); !devices.empty())
      return devices;
  }
  search.explainFailure();
}

} // namespace llmc::runtime
