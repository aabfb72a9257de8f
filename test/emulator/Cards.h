// The cards and the driver releases that can be emulated.

#pragma once

#include <cstdint>
#include <string_view>

namespace llmc::emulator {

enum class Vendor { Nvidia, Amd };

struct Card {
  std::string_view target;
  std::string_view product;
  Vendor vendor;
  unsigned major, minor;
  unsigned processors;
  unsigned memoryGiB;
  /// What a block may have without asking, and at most.
  unsigned defaultSharedKiB, maxSharedKiB;
};

// HIP counts the work-group processors of RDNA, each of two compute units.
inline constexpr Card cards[] = {
    {"sm_75", "GeForce RTX 2080 Ti", Vendor::Nvidia, 7, 5, 68, 11, 48, 64},
    {"sm_80", "A100", Vendor::Nvidia, 8, 0, 108, 40, 48, 163},
    {"sm_86", "GeForce RTX 3090", Vendor::Nvidia, 8, 6, 82, 24, 48, 99},
    {"sm_89", "GeForce RTX 4090", Vendor::Nvidia, 8, 9, 128, 24, 48, 99},
    {"sm_90", "H100", Vendor::Nvidia, 9, 0, 132, 80, 48, 227},
    {"gfx1030", "Radeon RX 6800 XT", Vendor::Amd, 10, 3, 36, 16, 64, 64},
    {"gfx1100", "Radeon RX 7900 XTX", Vendor::Amd, 11, 0, 48, 24, 64, 64},
    {"gfx1101", "Radeon RX 7800 XT", Vendor::Amd, 11, 0, 30, 16, 64, 64},
    {"gfx1102", "Radeon RX 7600", Vendor::Amd, 11, 0, 16, 8, 64, 64},
};

/// A branch of NVIDIA's driver. Versions are 10 * major + minor.
struct NvidiaRelease {
  unsigned firstDriver, cuda, ptx;
};

inline constexpr NvidiaRelease nvidiaReleases[] = {
    {470, 114, 74}, {495, 115, 75}, {510, 116, 76}, {515, 117, 77},
    {520, 118, 78}, {525, 120, 80}, {530, 121, 81}, {535, 122, 82},
    {545, 123, 83}, {550, 124, 84}, {555, 125, 85}, {560, 126, 85},
    {565, 127, 86}, {570, 128, 87}, {575, 129, 88}, {580, 130, 90},
};

} // namespace llmc::emulator
