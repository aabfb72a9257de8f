// Passes over a whole row of logits, written so that they vectorize.

#pragma once

#include <cstdint>
#include <span>

namespace llmc::runtime {

bool areFinite(std::span<const float> logits);

inline constexpr size_t logitBlock = 64;

/// The greatest of each `logitBlock` logits; the last block may be short.
void findBlockMaxima(std::span<const float> logits, float *maxima);

} // namespace llmc::runtime
