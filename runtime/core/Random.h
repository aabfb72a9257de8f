// Pseudo-random numbers that are the same on every platform.

#pragma once

#include <cstdint>

namespace llmc::runtime {

/// Number `index` of the SplitMix64 stream that starts at `seed`.
constexpr uint64_t randomAt(uint64_t seed, uint64_t index) {
  uint64_t value = seed + (index + 1) * 0x9e3779b97f4a7c15;
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

} // namespace llmc::runtime
