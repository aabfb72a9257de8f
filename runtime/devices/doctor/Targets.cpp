// Which target suits a device.

#include "runtime/devices/doctor/Targets.h"

#include "runtime/schema/Targets.h"

#include <charconv>
#include <set>

namespace llmc::runtime {
namespace {

/// The GPUs inside AMD's CPUs, which the topology does not mark.
constexpr std::array<std::string_view, 13> integratedArchitectures = {
    "gfx902",  "gfx909",  "gfx90c",  "gfx1013", "gfx1033", "gfx1035", "gfx1036",
    "gfx1037", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"};

/// The number after `prefix`, or 0.
uint32_t numberAfter(std::string_view prefix, std::string_view name, int base) {
  uint32_t number = 0;
  if (name.starts_with(prefix))
    std::from_chars(name.data() + prefix.size(), name.data() + name.size(),
                    number, base);
  return number;
}

} // namespace

std::string findTarget(const std::string &architecture) {
  if (std::ranges::count(schema::amdArchitectures,
                         numberAfter("gfx", architecture, 16)))
    return architecture;
  std::string best;
  for (uint32_t capability : schema::nvidiaArchitectures)
    if (capability <= numberAfter("sm_", architecture, 10))
      best = concatenate("sm_", capability);
  return best;
}

std::string adviseTarget(const std::string &architecture) {
  std::string target = findTarget(architecture);
  return concatenate(
      architecture, target.empty() ? ", for which llmc has no target" : "",
      "; compile with --target ", target.empty() ? "cpu" : target);
}

bool isIntegrated(const DeviceDescription &device) {
  return std::ranges::count(integratedArchitectures, device.architecture);
}

void assignTargets(Survey &survey) {
  bool hasAny = false;
  for (DeviceDescription &device : survey.devices) {
    device.target = findTarget(device.architecture);
    hasAny |= !device.target.empty();
  }
  std::set<std::string> named = {""};
  for (const DeviceDescription &device : survey.devices)
    if (device.target.empty() && named.insert(device.architecture).second)
      survey.add(isIntegrated(device) ? LLMC_LEVEL_INFO
                 : hasAny             ? LLMC_LEVEL_WARNING
                                      : LLMC_LEVEL_ERROR,
                 "no-target",
                 concatenate(device.name, " is ", device.architecture,
                             ", for which llmc has no target"),
                 hasAny ? "" : "compile with --target cpu");
}

} // namespace llmc::runtime
