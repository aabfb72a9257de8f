// Joins what a GPU's driver says to what the operating system shows.

#include "runtime/devices/doctor/Diagnosis.h"

#include "runtime/devices/doctor/Targets.h"
#include "runtime/schema/Targets.h"

#include <optional>

namespace llmc::runtime {
namespace {

struct Vendor {
  const char *name;
  /// As a session's `device` spells it.
  const char *device;
  std::unique_ptr<Driver> (*openDriver)();
  Survey (*survey)(const std::string &root);
  uint32_t oldestVersion;
  const char *howToInstall;
  const char *howToUpdate;
  /// Those of the environment with which a user hides cards.
  std::array<const char *, 3> variables;
};

constexpr Vendor nvidia = {
    "NVIDIA",
    "cuda",
    openCudaDriver,
    surveyNvidia,
    schema::oldestCuda,
    "install it (no CUDA toolkit is needed), or start the container with "
    "--gpus all",
    "install driver 525 or later",
    {"CUDA_VISIBLE_DEVICES"}};
constexpr Vendor amd = {
    "AMD",
    "hip",
    openHipDriver,
    surveyAmd,
    schema::oldestHip,
    "install libamdhip64-5 (Debian 13, Ubuntu 24.04) or ROCm's hip-runtime-amd",
    "install HIP 5.7 or later, from Debian 13, Ubuntu 24.04 or AMD's ROCm",
    {"HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"}};

const Vendor &vendorOf(schema::DeviceKind kind) {
  return kind == schema::DeviceKind::Cuda ? nvidia : amd;
}

/// One attempt to start a vendor's driver, and the reasons if it fails.
class Examination {
public:
  Examination(schema::DeviceKind kind, const std::string &root);

  /// Replaces the survey's devices by the driver's.
  void describeCards(bool measuresMemory);
  /// Says why there are no cards.
  void explainAbsence();

  const Vendor &vendor;
  Survey survey;
  std::unique_ptr<Driver> driver;
  std::vector<Card> cards;
  /// The driver is there and fails, which is more than finding no card.
  std::optional<Error> breakage;

private:
  /// Without a card that could serve, a fault is only a remark.
  llmc_level level() const {
    return isWanted ? LLMC_LEVEL_ERROR : LLMC_LEVEL_INFO;
  }
  void forgive() {
    for (Finding &finding : survey.findings)
      finding.level = std::min(finding.level, LLMC_LEVEL_WARNING);
  }
  void checkVersion();
  void measureMemory(const Card &card, DeviceDescription &device);
  bool explainHiding();

  bool isWanted;
  std::string whyNoLibrary;
};

Examination::Examination(schema::DeviceKind kind, const std::string &root)
    : vendor(vendorOf(kind)), survey(vendor.survey(root)),
      isWanted(!std::ranges::all_of(survey.devices, isIntegrated)) {
  for (Finding &finding : survey.findings)
    if (finding.isError())
      finding.level = level();
  try {
    driver = vendor.openDriver();
    // The driver has the last word, but it knows nothing of another root.
    if (root == "/" || !survey.hasError())
      cards = driver->findCards();
  } catch (const NoGpu &reason) {
    whyNoLibrary = reason.what();
  } catch (const Error &error) {
    breakage = error;
  }
}

void Examination::checkVersion() {
  int version = 0;
  // Without a card, HIP may not say.
  if (driver->getVersion(&version) != Result::Success ||
      static_cast<uint32_t>(version) >= vendor.oldestVersion)
    return;
  survey.add(level(), "old-driver",
             concatenate(driver->facts.software, " is too old: it offers ",
                         driver->describeVersion(version), " and llmc needs ",
                         driver->describeVersion(vendor.oldestVersion)),
             vendor.howToUpdate);
}

void Examination::measureMemory(const Card &card, DeviceDescription &device) {
  try {
    auto [free, total] = driver->measureMemory(*driver->openContext(card));
    device.memoryBytes = total;
    device.freeBytes = free;
  } catch (const Error &error) {
    survey.add(LLMC_LEVEL_ERROR, "busy",
               concatenate(card.name, " is full, busy or lost: ", error.what()),
               "end the programs that use it, or reboot");
  }
}

void Examination::describeCards(bool measuresMemory) {
  std::string version = driver->describeVersion(driver->version());
  if (!survey.devices.empty() && !survey.devices.front().driver.empty())
    version += ", " + survey.devices.front().driver;
  // Whatever the system shows, these cards work. It may be right about others.
  if (cards.size() >= survey.devices.size())
    survey.findings.clear();
  forgive();

  survey.devices.clear();
  for (const Card &card : cards) {
    survey.devices.push_back(
        {.device = concatenate(vendor.device, ":", card.index),
         .name = card.name,
         .architecture = driver->describeTarget(card),
         .driver = version});
    if (measuresMemory)
      measureMemory(card, survey.devices.back());
  }
  isWanted = !std::ranges::all_of(survey.devices, isIntegrated);
  checkVersion();
  if (const char *value = std::getenv("HSA_OVERRIDE_GFX_VERSION");
      value && &vendor == &amd)
    survey.add(LLMC_LEVEL_WARNING, "overridden",
               concatenate("HSA_OVERRIDE_GFX_VERSION=", value,
                           " makes HIP report another architecture, whose "
                           "kernels may hang or give wrong results"),
               "unset it");
}

/// Returns whether a variable is a cause, or may be one.
bool Examination::explainHiding() {
  for (const char *variable : vendor.variables) {
    const char *value = variable ? std::getenv(variable) : nullptr;
    // One that names a card is suspected only for want of a better cause.
    bool namesNone = value && (!*value || *value == '-');
    if (!namesNone && (!value || !driver || survey.hasError()))
      continue;
    forgive();
    isWanted = false;
    survey.add(LLMC_LEVEL_WARNING, "hidden",
               concatenate(variable, "='", value, "' ",
                           namesNone ? "hides" : "may hide", " every ",
                           vendor.name, " GPU"),
               "unset it, or name a card that exists");
    return true;
  }
  return false;
}

void Examination::explainAbsence() {
  bool isAbsent = survey.devices.empty() && survey.isComplete;
  if (isAbsent && survey.findings.empty())
    survey.add(LLMC_LEVEL_INFO, "no-device",
               concatenate("this machine has no ", vendor.name, " GPU"));
  bool isExplained =
      isAbsent || (!breakage && explainHiding()) || !survey.findings.empty();

  if (breakage && !driver) {
    survey.add(level(), "old-driver", breakage->what(), vendor.howToUpdate);
  } else if (breakage) {
    survey.add(LLMC_LEVEL_ERROR, "driver-fails", breakage->what(),
               "reboot if it was updated, since its library and its kernel "
               "module must match; else see `dmesg`, and reinstall it");
  } else if (!driver) {
    survey.add(level(), "no-library", whyNoLibrary,
               isAbsent ? "" : vendor.howToInstall);
  } else {
    checkVersion();
    if (!isExplained)
      survey.add(level(), "no-device",
                 concatenate(driver->facts.software, " finds no GPU"),
                 driver->facts.noCardAdvice);
  }
}

} // namespace

std::string describeVisibility(schema::DeviceKind kind) {
  std::string text;
  for (const char *variable : vendorOf(kind).variables)
    if (const char *value = variable ? std::getenv(variable) : nullptr)
      text += concatenate(text.empty() ? "" : " and ", variable, " is '", value,
                          "'");
  return text;
}

std::shared_ptr<Driver> startDriver(schema::DeviceKind kind, const Host &host) {
  Examination examination(kind, host.root);
  if (!examination.cards.empty()) {
    examination.driver->watchdog.timeout = host.timeout();
    return {examination.driver.release(), [](Driver *driver) {
              driver->watchdog.retire([driver] { delete driver; });
            }};
  }
  examination.explainAbsence();
  assignTargets(examination.survey);
  std::string diagnosis = describe(examination.survey.findings);
  if (examination.breakage)
    fail(examination.breakage->status, diagnosis);
  throw NoGpu(diagnosis);
}

Survey examineGpus(schema::DeviceKind kind, const std::string &root,
                   bool measuresMemory) {
  Examination examination(kind, root);
  if (examination.cards.empty())
    examination.explainAbsence();
  else
    examination.describeCards(measuresMemory);
  assignTargets(examination.survey);
  return std::move(examination.survey);
}

std::string describe(const std::vector<Finding> &findings) {
  std::string text;
  for (const Finding &finding : findings)
    text += concatenate(text.empty() ? "" : "\n    also, ", finding.cause,
                        finding.fix.empty() ? "" : "; ", finding.fix);
  return text;
}

} // namespace llmc::runtime
