// One device's share of a session: its memory, and its part of each step.

#pragma once

#include "runtime/core/Results.h"

namespace llmc::runtime {

/// What the user is told of a slot, wherever it is.
struct SlotDescription {
  uint32_t slot = 0;
  uint32_t rank = 0;
  std::string place, name, target, note;
  MemoryPlan memory{};
};

class Slot {
public:
  /// `options` have their defaults.
  Slot(std::unique_ptr<Device> device, const llmc_session_options &options);

  SlotDescription describe(uint32_t rank) const;
  void load(Host &host, Exchange &exchange);
  /// Returns when the device is done.
  void run(const Batch &batch, Exchange &exchange);

  const std::unique_ptr<Device> device;
  const schema::Plan &plan;
  const Layout layout;
  Schedule schedule;
  Results results;
  /// Of the last step: its launches, and if the session profiles, their times
  /// and costs.
  std::span<const Launch> launches;
  std::vector<double> seconds;
  std::vector<Cost> costs;

private:
  DeviceMemory memory{};
  std::vector<CacheCopy> copies;
  bool profiles;
};

} // namespace llmc::runtime
