// What a plan says of its slots.

#pragma once

#include "runtime/schema/artifact_generated.h"

#include <algorithm>

namespace llmc::runtime {

inline constexpr uint32_t maxSlots = 256;

inline uint32_t countSlots(const schema::Plan &plan) {
  uint32_t count = 0;
  for (const schema::Program *program : *plan.programs())
    count = std::max(count, program->slot() + 1);
  return count;
}

/// They come first.
inline uint32_t countGpuSlots(const schema::Plan &plan) {
  uint32_t count = 0;
  for (const schema::Program *program : *plan.programs())
    if (program->device() != schema::DeviceKind::Cpu)
      count = std::max(count, program->slot() + 1);
  return count;
}

/// All but the one that a plan for GPUs offloads to.
inline uint32_t countMainSlots(const schema::Plan &plan) {
  uint32_t gpus = countGpuSlots(plan);
  return gpus ? gpus : countSlots(plan);
}

inline bool isReceiver(const schema::Message &message, uint32_t slot) {
  const auto &receivers = *message.receivers();
  return std::count(receivers.begin(), receivers.end(), slot);
}

} // namespace llmc::runtime
