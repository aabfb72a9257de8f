// All of a machine's devices and findings, for `llmc doctor` and `native`.

#include "runtime/devices/doctor/Machine.h"

#include "runtime/core/Session.h"
#include "runtime/devices/cpu/CpuFeatures.h"
#include "runtime/devices/doctor/Diagnosis.h"
#include "runtime/devices/doctor/Targets.h"
#include "runtime/platform/Platform.h"

#include <filesystem>
#include <set>

namespace llmc::runtime {
namespace {

const char *findCpuTarget() { return cpuHasLevel(3) ? "x86-64-v3" : "x86-64"; }

std::vector<Survey> examineAccelerators(const std::string &root,
                                        bool measuresMemory) {
  Survey gaudi = surveyGaudi(root);
  assignTargets(gaudi);
  return {examineGpus(schema::DeviceKind::Cuda, root, measuresMemory),
          examineGpus(schema::DeviceKind::Hip, root, measuresMemory), gaudi};
}

/// Each once, joined by commas.
std::string joinTargets(const std::vector<Survey> &surveys, bool onlyUsable) {
  std::string list;
  for (const Survey &survey : surveys) {
    std::set<std::string> targets;
    for (const DeviceDescription &device : survey.devices)
      if (!device.target.empty() &&
          (!onlyUsable || (!device.device.empty() && !survey.hasError())))
        targets.insert(device.target);
    for (const std::string &target : targets)
      list += concatenate(list.empty() ? "" : ",", target);
  }
  return list;
}

} // namespace

Machine::Machine(std::string folder)
    : root(std::move(folder)), cpuFeatures(listCpuFeatures(true, " ")) {
  if (std::error_code error; !std::filesystem::is_directory(root, error))
    fail(LLMC_IO_ERROR, "cannot take ", root, " as the root: it is no folder");
  surveys = examineAccelerators(root, /*measuresMemory=*/true);
  targets = joinTargets(surveys, /*onlyUsable=*/false);
  if (targets.empty())
    targets = findCpuTarget();
  DeviceDescription cpu = {.device = "cpu",
                           .name = nameCpu(),
                           .architecture = findCpuTarget(),
                           .target = findCpuTarget(),
                           .memoryBytes = platform::countMemoryBytes()};
  surveys.insert(surveys.begin(), {.devices = {cpu}});

  for (const Survey &survey : surveys) {
    for (const DeviceDescription &device : survey.devices)
      devices.push_back({device.device.c_str(), device.name.c_str(),
                         device.architecture.c_str(), device.target.c_str(),
                         device.driver.c_str(), device.memoryBytes,
                         device.freeBytes});
    for (const Finding &finding : survey.findings)
      findings.push_back({finding.level, finding.code, finding.cause.c_str(),
                          finding.fix.c_str()});
  }
  description = {cpuFeatures.c_str(), targets.c_str(), devices.data(),
                 devices.size(),      findings.data(), findings.size()};
}

std::string Machine::check(const std::shared_ptr<const Artifact> &artifact,
                           const llmc_session_options &options) const {
  // Loading begins once the devices are open and known to have room.
  std::string verdict;
  llmc_monitor stopAtLoading = {
      .user = &verdict,
      .progress = [](void *, llmc_activity, uint64_t,
                     uint64_t) { return false; },
      .log =
          [](void *user, llmc_level, const char *message) {
            std::string &text = *static_cast<std::string *>(user);
            text += concatenate(text.empty() ? "" : "; ", message);
          }};
  try {
    Session session(artifact, options, Host(stopAtLoading, root));
  } catch (const Error &error) {
    if (error.status != LLMC_CANCELLED)
      throw;
  }
  ThreadPool pool(platform::countPhysicalCores());
  for (uint32_t index = 0; index < artifact->header().segments()->size();
       ++index)
    artifact->read(index, pool);
  return verdict;
}

std::string findNativeTargets() {
  std::vector<Survey> surveys =
      examineAccelerators("/", /*measuresMemory=*/false);
  if (std::string list = joinTargets(surveys, /*onlyUsable=*/true);
      !list.empty())
    return list;
  for (const Survey &survey : surveys)
    if (survey.hasError())
      fail(LLMC_NO_DEVICE,
           "this machine has a GPU that cannot be used (--target cpu does "
           "without it): ",
           describe(survey.findings));
  return findCpuTarget();
}

} // namespace llmc::runtime
