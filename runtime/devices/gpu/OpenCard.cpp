// Opens a card with the program and image that suit it and its driver.

#include "runtime/devices/gpu/OpenCard.h"

#include "runtime/devices/doctor/Targets.h"
#include "runtime/devices/gpu/GpuDevice.h"

#include <map>

namespace llmc::runtime {

CardCandidate::CardCandidate(std::shared_ptr<const Driver> driver,
                             schema::DeviceKind kind, Card card)
    : place(concatenate(nameOf(kind), ":", card.index)),
      driver(std::move(driver)), card(std::move(card)) {}

/// The newest architecture first, and within it the artifact's order.
std::vector<CardCandidate::Choice>
CardCandidate::listChoices(std::span<const schema::Program *const> programs,
                           bool onlyPtx) const {
  std::multimap<uint32_t, Choice, std::greater<>> ranked;
  for (const schema::Program *program : programs)
    for (const schema::Image *image : *program->images())
      if (driver->suits(card, program->architecture(), image->kind()) &&
          (!onlyPtx || image->kind() == schema::ImageKind::Ptx))
        ranked.emplace(program->architecture(), Choice{program, image});
  std::vector<Choice> choices;
  for (auto [architecture, choice] : ranked)
    choices.push_back(choice);
  return choices;
}

bool CardCandidate::canRun(
    std::span<const schema::Program *const> programs) const {
  return !listChoices(programs, /*onlyPtx=*/false).empty();
}

bool CardCandidate::suits(const Vacancy &vacancy) const {
  const DeviceRequest &request = vacancy.request;
  return !hasRefused &&
         (request.card ? *request.card == card.index : !card.isIntegrated) &&
         !listChoices(vacancy.programs, request.onlyPtx).empty();
}

const schema::Program &CardCandidate::findBest(const Vacancy &vacancy) const {
  return *listChoices(vacancy.programs, vacancy.request.onlyPtx)[0].program;
}

uint64_t CardCandidate::measureFreeBytes() {
  if (!freeBytes)
    try {
      context = driver->openContext(card);
      freeBytes = driver->measureMemory(*context).free;
    } catch (const Error &) {
      // If the card is needed after all, opening it gives the reason.
      freeBytes = 0;
    }
  return *freeBytes;
}

std::unique_ptr<Device> CardCandidate::tryChoice(const Artifact &artifact,
                                                 Choice choice,
                                                 uint32_t threads) const {
  if (choice.image->min_driver() > driver->version())
    fail(LLMC_NO_DEVICE, driver->facts.software, " is too old: it offers ",
         driver->describeVersion(driver->version()), " and they need ",
         driver->describeVersion(choice.image->min_driver()), "; update it");
  auto device = std::make_unique<GpuDevice>(artifact, *choice.program, driver,
                                            card, threads);
  device->place = place;
  device->loadKernels(*choice.image);
  return device;
}

std::unique_ptr<Device> CardCandidate::open(const Artifact &artifact,
                                            const Vacancy &vacancy,
                                            uint32_t threads,
                                            std::string &refusal) {
  std::string passedOver;
  for (Choice choice : listChoices(vacancy.programs, vacancy.request.onlyPtx)) {
    const char *target = choice.program->target()->c_str();
    try {
      std::unique_ptr<Device> device = tryChoice(artifact, choice, threads);
      if (choice.image->kind() == schema::ImageKind::Ptx)
        device->note = concatenate(
            "the driver compiled the ", target, " kernels from PTX for ",
            card.name, " (", driver->describeTarget(card), ")", passedOver);
      return device;
    } catch (const Error &error) {
      if (error.status != LLMC_NO_DEVICE && error.status != LLMC_DEVICE_ERROR)
        throw;
      refusal = concatenate(card.name, " cannot run the ", target,
                            " kernels: ", error.what());
      if (std::string own = driver->describeTarget(card);
          error.status == LLMC_DEVICE_ERROR && own != target)
        refusal += "; the card is " + adviseTarget(own);
      passedOver = concatenate(". Better ones did not load: ", error.what());
    }
  }
  hasRefused = true;
  return nullptr;
}

} // namespace llmc::runtime
