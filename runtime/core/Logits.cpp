// Passes over a whole row of logits, written so that they vectorize.

#include "runtime/core/Logits.h"

#include "support/WideVectors.h"

#include <xmmintrin.h>

#include <algorithm>
#include <bit>

namespace llmc::runtime {

static float greatestOfBlock(const float *block) {
  __m128 lanes = _mm_loadu_ps(block);
  for (size_t index = 4; index < logitBlock; index += 4)
    lanes = _mm_max_ps(lanes, _mm_loadu_ps(block + index));
  lanes = _mm_max_ps(lanes, _mm_movehl_ps(lanes, lanes));
  return std::max(lanes[0], lanes[1]);
}

bool areFinite(std::span<const float> logits) {
  return support::withWideVectors([=] {
    // Adding one to an exponent of all ones, and to no other, sets the top bit.
    uint32_t carries = 0;
    for (float logit : logits)
      carries |= (std::bit_cast<uint32_t>(logit) & 0x7f800000) + 0x00800000;
    return carries >> 31 == 0;
  });
}

void findBlockMaxima(std::span<const float> logits, float *maxima) {
  for (; logits.size() >= logitBlock; logits = logits.subspan(logitBlock))
    *maxima++ = greatestOfBlock(logits.data());
  if (!logits.empty())
    *maxima = std::ranges::max(logits);
}

} // namespace llmc::runtime
