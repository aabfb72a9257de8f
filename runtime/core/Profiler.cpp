// Keeps the times and costs of a session's launches, and measures its device.

#include "runtime/core/Profiler.h"

#include <algorithm>
#include <utility>

namespace llmc::runtime {

using schema::Resource;

Profiler::Profiler(const Team &team)
    : team(team), origin(std::chrono::steady_clock::now()) {
  auto targetOf = [](const Slot &slot) {
    return slot.device->program.target()->str();
  };
  for (const Slot &slot : team.slots) {
    // Two targets can give one name to different kernels.
    std::string prefix = targetOf(slot) == targetOf(team.slots.front())
                             ? ""
                             : targetOf(slot) + "/";
    std::vector<size_t> &places = byNumber.emplace_back();
    for (const schema::Kernel *kernel : *slot.device->program.kernels()) {
      auto [item, isNew] =
          byName.emplace(prefix + kernel->name()->str(), totals.size());
      if (isNew)
        totals.push_back({item->first.c_str(), 0, 0});
      places.push_back(item->second);
    }
  }
}

void Profiler::beginStep() { clock = std::max(clock, secondsSince(origin)); }

void Profiler::endStep() {
  auto places = byNumber.begin();
  for (const Slot &slot : team.slots) {
    const auto &kernels = *slot.device->program.kernels();
    for (size_t index = 0; index < slot.launches.size(); ++index) {
      uint32_t kernel = slot.launches[index].kernel;
      double seconds = slot.seconds[index];
      llmc_kernel_time &total = totals[(*places)[kernel]];
      ++total.launches;
      total.seconds += seconds;
      records.push_back({.name = total.name,
                         .start = std::exchange(clock, clock + seconds),
                         .seconds = seconds,
                         .bytes = slot.costs[index].bytes,
                         .operations = slot.costs[index].operations,
                         .is_integer = kernels[kernel]->arithmetic() ==
                                       Resource::IntegerOperations});
    }
    ++places;
  }
}

std::span<const llmc_kernel_time> Profiler::takeTotals() {
  taken.clear();
  for (llmc_kernel_time &total : totals)
    if (total.launches)
      taken.push_back(std::exchange(total, {total.name, 0, 0}));
  return taken;
}

/// Gives the probe more to do until its launch and the caches no longer count.
static double measureRate(Device &device, const schema::Probe &probe) {
  constexpr double longEnough = 0.02;
  constexpr uint64_t beyondCaches = uint64_t{1} << 30;

  constexpr int repeats = 3;

  uint32_t tasks = device.processors * probe.tasks_per_processor();
  uint64_t turnWork = tasks * probe.work();
  bool reads = probe.resource() == Resource::Bytes;
  uint64_t mostTurns =
      reads ? std::max<uint64_t>(beyondCaches / turnWork, 1) : INT32_MAX;
  for (uint64_t turns = 1;; turns = std::min(4 * turns, mostTurns)) {
    std::array<double, repeats> seconds{};
    device.timeProbe(probe.kernel(), tasks, turns,
                     std::max(reads ? turns * turnWork : 0, leastProbeBytes),
                     seconds);
    double least = std::ranges::min(seconds);
    if (least >= longEnough || turns == mostTurns)
      return static_cast<double>(turns) * turnWork / least;
  }
}

llmc_limits measureLimits(Device &device) {
  // In the order of `Resource`.
  std::array<double, 3> rates{};
  static_assert(Resource::MAX == Resource::IntegerOperations);
  if (const auto *probes = device.program.probes())
    for (const schema::Probe *probe : *probes)
      rates[static_cast<size_t>(probe->resource())] =
          measureRate(device, *probe);
  return {rates[0], rates[1], rates[2]};
}

} // namespace llmc::runtime
