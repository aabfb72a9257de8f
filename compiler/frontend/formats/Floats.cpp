// Widens stored floats to f32.

#include "compiler/frontend/formats/Floats.h"

#include <bit>

namespace llmc::compiler {

/// A cast from `_Float16` is a library call on baseline x86-64. This
/// vectorizes.
static float widenHalf(uint16_t bits) {
  uint32_t magnitude = (bits & 0x7fffU) << 13;
  // Multiplying corrects the exponent's bias, and normalizes subnormals.
  auto finite =
      std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) * 0x1p112F);
  uint32_t exponentOnes = (bits & 0x7c00) == 0x7c00 ? 0x7f800000 : 0;
  return std::bit_cast<float>(finite | exponentOnes | (bits & 0x8000U) << 16);
}

static float widenBrainFloat(uint16_t bits) {
  return std::bit_cast<float>(uint32_t{bits} << 16);
}

template <float (*Widen)(uint16_t)>
static void widenEach(const uint8_t *elements, std::span<float> result) {
  for (size_t i = 0; i < result.size(); ++i) {
    uint16_t bits;
    std::memcpy(&bits, elements + i * sizeof bits, sizeof bits);
    result[i] = Widen(bits);
  }
}

bool isFloat(StoredType type) {
  return type.name == "F32" || type.name == "F16" || type.name == "BF16";
}

void widen(StoredType type, const uint8_t *elements, std::span<float> result) {
  if (type.name == "F16")
    widenEach<widenHalf>(elements, result);
  else if (type.name == "BF16")
    widenEach<widenBrainFloat>(elements, result);
  else
    std::memcpy(result.data(), elements, result.size_bytes());
}

} // namespace llmc::compiler
