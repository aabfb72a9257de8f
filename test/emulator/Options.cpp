// Carries the options through one environment variable.

#include "test/emulator/Options.h"

#include "test/emulator/Stop.h"

#include <nlohmann/json.hpp>
#include <sstream>

namespace llmc::emulator {

constexpr const char *variable = "LLMC_EMULATE";

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Options, gpus, irDirectory, logFile,
                                   countFile, snapshotDirectory, nvidiaDriver,
                                   hipMajor, hipMinor, memoryBytes, processors,
                                   seed, refusesGraphs, allocationFile,
                                   heldBytes, integrated, isHollow)

void Options::exportToEnvironment() const {
  setenv(variable, nlohmann::json(*this).dump().c_str(), /*overwrite=*/1);
}

Options Options::fromEnvironment() {
  const char *text = std::getenv(variable);
  if (!text)
    stop("a stand-in driver was loaded outside llmc-emulate");
  return nlohmann::json::parse(text).get<Options>();
}

/// A list of numbers counts up to its first that is no card, or is a repeat.
static void keepListed(std::vector<unsigned> &visible, const char *list) {
  if (!list)
    return;
  std::vector<unsigned> kept;
  std::istringstream text(list);
  for (size_t number = 0; text >> number && number < visible.size() &&
                          !std::ranges::count(kept, visible[number]);
       text.ignore())
    kept.push_back(visible[number]);
  visible = kept;
}

std::vector<unsigned> Options::findVisible(Vendor vendor) const {
  std::vector<unsigned> visible;
  for (unsigned index = 0; index < gpus.size(); ++index)
    if (cardAt(index).vendor == vendor)
      visible.push_back(index);
  // HIP numbers the cards that ROCr has left, and falls back on CUDA's list.
  const char *list = nullptr;
  if (vendor == Vendor::Amd) {
    keepListed(visible, std::getenv("ROCR_VISIBLE_DEVICES"));
    list = std::getenv("HIP_VISIBLE_DEVICES");
  }
  keepListed(visible, list ? list : std::getenv("CUDA_VISIBLE_DEVICES"));
  return visible;
}

const Card &Options::cardAt(unsigned index) const {
  return *std::ranges::find(cards, gpus[index], &Card::target);
}

NvidiaRelease Options::nvidiaRelease() const {
  NvidiaRelease result = nvidiaReleases[0];
  for (const NvidiaRelease &release : nvidiaReleases)
    if (release.firstDriver <= nvidiaDriver)
      result = release;
  return result;
}

} // namespace llmc::emulator
