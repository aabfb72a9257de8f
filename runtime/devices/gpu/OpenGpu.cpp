// Finds a card, and the program and image that suit it and its driver.

#include "runtime/devices/gpu/OpenGpu.h"

#include "runtime/devices/gpu/GpuDevice.h"

#include <map>

namespace llmc::runtime {
namespace {

struct Choice {
  const schema::Program *program;
  const schema::Image *image;
};

/// The newest architecture first, and within it the artifact's order.
std::vector<Choice>
listChoices(const Driver &driver, const Card &card,
            std::span<const schema::Program *const> programs, bool onlyPtx) {
  std::multimap<uint32_t, Choice, std::greater<>> ranked;
  for (const schema::Program *program : programs)
    for (const schema::Image *image : *program->images())
      if (driver.suits(card, program->architecture(), image->kind()) &&
          (!onlyPtx || image->kind() == schema::ImageKind::Ptx))
        ranked.emplace(program->architecture(), Choice{program, image});
  std::vector<Choice> choices;
  for (auto [architecture, choice] : ranked)
    choices.push_back(choice);
  return choices;
}

std::unique_ptr<Device> tryChoice(const Artifact &artifact, Choice choice,
                                  const std::shared_ptr<const Driver> &driver,
                                  const Card &card, uint32_t threads) {
  if (choice.image->min_driver() > driver->version())
    fail(LLMC_NO_DEVICE, driver->facts.software, " is too old: it offers ",
         driver->describeVersion(driver->version()), " and they need ",
         driver->describeVersion(choice.image->min_driver()), "; update it");
  auto device = std::make_unique<GpuDevice>(artifact, *choice.program, driver,
                                            card, threads);
  device->loadKernels(*choice.image);
  return device;
}

/// Returns null, with the reason in `refusal`, if no choice can be loaded.
std::unique_ptr<Device> tryCard(const Artifact &artifact,
                                std::span<const Choice> choices,
                                const std::shared_ptr<const Driver> &driver,
                                const Card &card, uint32_t threads,
                                std::string &refusal) {
  std::string passedOver;
  for (Choice choice : choices) {
    const char *target = choice.program->target()->c_str();
    try {
      std::unique_ptr<Device> device =
          tryChoice(artifact, choice, driver, card, threads);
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
      if (error.status == LLMC_DEVICE_ERROR)
        refusal += "; check that this is the card's own --target";
      passedOver = concatenate(". Better ones did not load: ", error.what());
    }
  }
  return nullptr;
}

} // namespace

std::unique_ptr<Device>
openGpuDevice(const Artifact &artifact,
              std::span<const schema::Program *const> programs,
              const std::shared_ptr<const Driver> &driver,
              const DeviceRequest &request, uint32_t threads) {
  std::vector<Card> cards = driver->findCards();
  if (request.card) {
    if (static_cast<size_t>(*request.card) >= cards.size())
      fail(LLMC_NO_DEVICE, "there is no ", driver->facts.vendor, " GPU ",
           *request.card, "; they are numbered from 0 to ", cards.size() - 1);
    cards = {cards[*request.card]};
  }

  std::string refusal;
  for (const Card &card : cards)
    if (auto device = tryCard(
            artifact, listChoices(*driver, card, programs, request.onlyPtx),
            driver, card, threads, refusal))
      return device;
  if (!refusal.empty())
    fail(LLMC_NO_DEVICE, refusal);
  throw NoGpu(concatenate(cards.front().name, " is ",
                          driver->describeTarget(cards.front()),
                          "; compile with a --target that suits it"));
}

} // namespace llmc::runtime
