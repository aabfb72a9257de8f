// Keeps the times and costs of a session's launches, and measures its device.

#pragma once

#include "runtime/core/Team.h"

#include <chrono>
#include <map>

namespace llmc::runtime {

class Profiler {
public:
  explicit Profiler(const Team &team);

  /// Call just before a step, and when the team has finished it. The launches
  /// of several devices are listed as if one device ran after another.
  void beginStep();
  void endStep();

  /// Those since `forgetLaunches`.
  std::span<const llmc_launch> launches() const { return records; }
  void forgetLaunches() { records.clear(); }
  /// Each kernel's since the last call, valid until the next.
  std::span<const llmc_kernel_time> takeTotals();

private:
  const Team &team;
  std::chrono::steady_clock::time_point origin;
  /// When the next launch starts, in seconds from `origin`.
  double clock = 0;
  /// Each kernel's place in `totals`, by name, and by slot and number.
  std::map<std::string, size_t> byName;
  std::vector<std::vector<size_t>> byNumber;
  std::vector<llmc_launch> records;
  std::vector<llmc_kernel_time> totals, taken;
};

/// Runs the probes of the device's program. A limit that has none is 0.
llmc_limits measureLimits(Device &device);

} // namespace llmc::runtime
