// What a model takes on each device, and what to do if that is too much.

#pragma once

#include "compiler/passes/Split.h"

#include <optional>
#include <string>

namespace llmc::compiler {

/// In bytes.
struct DeviceUse {
  uint64_t weights = 0, cache = 0, scratch = 0;
  /// Left to the driver and to other programs.
  uint64_t reserve = 0;
  /// 0 if it is not known.
  uint64_t capacity = 0;

  uint64_t getAllocated() const { return weights + cache + scratch; }
  uint64_t getTotal() const { return getAllocated() + reserve; }
  bool fits() const { return !capacity || getTotal() <= capacity; }
};

struct Remedy {
  /// Words to add to the command line.
  std::vector<std::string> options;
  std::string cost;
};

struct MemoryPlan {
  std::string model;
  /// As `--kv` spells it.
  std::string cacheFormat;
  /// Whether that is int8 only because f16 does not fit.
  bool narrowsCache = false;
  uint32_t context = 0, sequences = 0;
  /// The longest that fits with this cache and split, which may be 0.
  uint32_t maxContext = 0;
  uint32_t trainedContext = 0;

  /// It has the layers of each stage, even of a single one.
  Split split;
  /// By slot: the cards, or CPUs if no target is a GPU.
  std::vector<DeviceUse> devices;
  bool isForCpus = false;
  /// What was offloaded.
  std::optional<DeviceUse> host;

  /// Only if it does not fit. Each has been planned, and fits.
  std::vector<Remedy> remedies;

  bool fits() const { return context <= maxContext; }
  bool hasLimits() const { return devices.front().capacity != 0; }
  /// The first layer of a device, and how many it has a part of.
  std::pair<int64_t, int64_t> getLayers(int64_t slot) const;

  /// Lines for people: a table with bars, the verdict and the remedies.
  std::string print() const;
};

/// Such as "15.87 GiB".
std::string printBytes(uint64_t bytes);

} // namespace llmc::compiler
