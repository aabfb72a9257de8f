// Names the targets that suit this machine, for `--target native`.

#include "runtime/devices/NativeTargets.h"

#include "runtime/devices/cpu/CpuDevice.h"
#include "runtime/devices/gpu/Driver.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace llmc::runtime {
namespace {

using Targets = std::set<std::string>;

/// The GPUs inside AMD's CPUs, which the topology does not mark.
constexpr std::array<std::string_view, 13> integratedTargets = {
    "gfx902",  "gfx909",  "gfx90c",  "gfx1013", "gfx1033", "gfx1035", "gfx1036",
    "gfx1037", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"};

/// 110001 is gfx1101, and 90010 is gfx90a.
std::string nameAmdTarget(uint64_t version) {
  constexpr std::string_view digits = "0123456789abcdef";
  return concatenate("gfx", version / 10000) +
         digits[version / 100 % 100 % 16] + digits[version % 100 % 16];
}

// A user who sets a *_VISIBLE_DEVICES variable may mean to hide every card.

Targets findNvidiaTargets() {
  Targets targets;
  try {
    std::unique_ptr<Driver> driver = openCudaDriver();
    for (const Card &card : driver->findCards())
      targets.insert(driver->describeTarget(card));
  } catch (const NoGpu &) {
    if (std::filesystem::exists("/dev/nvidiactl") &&
        !std::getenv("CUDA_VISIBLE_DEVICES"))
      throw;
  }
  return targets;
}

Targets findAmdTargets() {
  Targets targets = readAmdTargets("/sys/class/kfd/kfd/topology/nodes");
  try {
    if (!targets.empty())
      openHipDriver()->findCards();
  } catch (const NoGpu &) {
    if (!std::getenv("HIP_VISIBLE_DEVICES") &&
        !std::getenv("ROCR_VISIBLE_DEVICES"))
      throw;
    return {};
  }
  return targets;
}

} // namespace

Targets readAmdTargets(const std::string &nodesFolder) {
  Targets targets;
  std::error_code noDriver;
  for (const auto &node :
       std::filesystem::directory_iterator(nodesFolder, noDriver)) {
    std::ifstream properties(node.path() / "properties");
    std::string key;
    uint64_t value = 0;
    // A CPU's node has version 0.
    while (properties >> key >> value)
      if (key == "gfx_target_version" && value != 0 &&
          !std::ranges::count(integratedTargets, nameAmdTarget(value)))
        targets.insert(nameAmdTarget(value));
  }
  return targets;
}

std::string findNativeTargets() {
  std::string list;
  try {
    for (const Targets &targets : {findNvidiaTargets(), findAmdTargets()})
      for (const std::string &target : targets)
        list += concatenate(list.empty() ? "" : ",", target);
  } catch (const Error &error) {
    fail(LLMC_NO_DEVICE, "this machine has a GPU, but ", error.what(),
         " (--target cpu does without it)");
  }
  if (!list.empty())
    return list;
  return cpuHasLevel(3) ? "x86-64-v3" : "x86-64";
}

} // namespace llmc::runtime
