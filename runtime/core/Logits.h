// Passes over a whole row of logits, written so that they vectorize.

#pragma once

#include <cstdint>
#include <span>

namespace llmc::runtime {

bool areFinite(std::span<const float> logits);

inline constexpr size_t logitBlock = 64;

/// The greatest of each `logitBlock` logits; the last block may be short.
void findBlockMaxima(std::span<const float> logits, float *maxima);

/// The weight of the likeliest token. Weights are integers so that their sums
/// are exact in any order; one that is under a billionth of this may be 0.
inline constexpr uint32_t fullWeight = uint32_t{1} << 30;

/// Writes `fullWeight * exp((logit - maximum) / temperature)` for each logit,
/// and returns the sum. It uses no math library, whose results vary.
uint64_t weigh(std::span<const float> logits, float maximum, float temperature,
               uint32_t *weights);

} // namespace llmc::runtime
