// The vendors' intrinsics, each a host function on a lane or on a wave.

#pragma once

#include "test/emulator/Cards.h"
#include "test/emulator/device/Block.h"

namespace llmc::emulator {

/// Reads `Lane::in` and writes `Lane::out`. To add one, write the function and
/// give it a row in its vendor's table.
struct Intrinsic {
  /// With its type suffixes, which fix where each operand lies.
  std::string_view name;
  void (*onLane)(Lane &) = nullptr;
  /// A collective: called once, when all lanes have reached the same call.
  void (*onWave)(Wave) = nullptr;
  /// The wave then waits for the rest of its block.
  bool isBarrier = false;

  constexpr Intrinsic(std::string_view name, void (*onLane)(Lane &))
      : name(name), onLane(onLane) {}
  constexpr Intrinsic(std::string_view name, void (*onWave)(Wave),
                      bool isBarrier = false)
      : name(name), onWave(onWave), isBarrier(isBarrier) {}
};

std::span<const Intrinsic> nvidiaIntrinsics();
std::span<const Intrinsic> amdIntrinsics();

inline std::span<const Intrinsic> intrinsicsOf(Vendor vendor) {
  return vendor == Vendor::Nvidia ? nvidiaIntrinsics() : amdIntrinsics();
}

inline void threadIndex(Lane &lane) { lane.out[0] = lane.thread; }
inline void blockIndex(Lane &lane) { lane.out[0] = lane.block->index; }

} // namespace llmc::emulator
