// The devices that a model is fitted to, as the user describes them.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace llmc::compiler {

inline constexpr int64_t maxCards = 64;

struct Cards {
  int64_t ranks = 1, stages = 1;
  /// `--vram`: one size for all, or one for each.
  std::vector<uint64_t> sizes;
  /// Those of this machine, which count if there are no `sizes`.
  std::vector<uint64_t> localSizes;
  std::optional<uint64_t> reserve;

  int64_t count() const { return ranks * stages; }
  /// For each card; empty if they are not known.
  std::vector<uint64_t> getCapacities() const;
  /// What is left unplanned of a GPU's memory, which may be 0 for unknown.
  uint64_t getReserve(uint64_t capacity) const;
};

/// Reads a size such as "24GiB" or "11.5 GB". Throws `Error`.
uint64_t parseSize(std::string_view text);

/// The shortest text that `parseSize` reads back exactly.
std::string spellSize(uint64_t bytes);

} // namespace llmc::compiler
