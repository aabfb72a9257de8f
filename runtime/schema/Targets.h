// The GPUs that llmc has kernels for. The compiler's targets give the details;
// the runtime needs only this much, to say which of them suits a card.

#pragma once

#include <array>
#include <cstdint>

namespace llmc::schema {

/// Compute capabilities, rising. Each runs on all later cards too.
inline constexpr std::array<uint32_t, 4> nvidiaArchitectures = {80, 86, 89, 90};
/// CUDA 12.0, as `cuDriverGetVersion` counts.
inline constexpr uint32_t oldestCuda = 12000;

/// Gfx numbers. Each runs on its own cards alone.
inline constexpr std::array<uint32_t, 3> amdArchitectures = {0x1100, 0x1101,
                                                             0x1102};
/// HIP 5.7, as `hipRuntimeGetVersion` counts.
inline constexpr uint32_t oldestHip = 50'700'000;

} // namespace llmc::schema
