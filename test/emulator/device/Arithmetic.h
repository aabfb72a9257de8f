// Arithmetic on registers that both vendors' instructions are made of.

#pragma once

#include "test/emulator/device/Block.h"

#include <bit>
#include <cmath>
#include <cstring>

namespace llmc::emulator {

/// Counts from the low bits of the first word.
template <typename T>
T element(const uint32_t *words, unsigned index) {
  T value;
  std::memcpy(&value, reinterpret_cast<const char *>(words) + index * sizeof(T),
              sizeof(T));
  return value;
}

inline int32_t byteAt(const uint32_t *words, unsigned index, bool isSigned) {
  return isSigned ? element<int8_t>(words, index)
                  : element<uint8_t>(words, index);
}

/// The sum of four products of bytes.
inline int32_t dot4(uint32_t a, bool aSigned, uint32_t b, bool bSigned) {
  int32_t sum = 0;
  for (unsigned i = 0; i < 4; ++i)
    sum += byteAt(&a, i, aSigned) * byteAt(&b, i, bSigned);
  return sum;
}

inline float flushDenormal(float x) {
  return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x;
}

inline float exponential(float x) { return std::exp2(x); }
inline float reciprocal(float x) { return 1 / x; }

template <float (*function)(float)>
void keepingDenormals(Lane &lane) {
  lane.out[0] = std::bit_cast<uint32_t>(function(element<float>(lane.in, 0)));
}

template <float (*function)(float)>
void flushingDenormals(Lane &lane) {
  float x = flushDenormal(element<float>(lane.in, 0));
  lane.out[0] = std::bit_cast<uint32_t>(flushDenormal(function(x)));
}

/// The operands of a matrix instruction, taken out of their lanes. They are
/// floats even when they were bytes: 32 products of bytes sum exactly.
template <unsigned Rows, unsigned Columns, unsigned Depth>
struct Product {
  using Row = float __attribute__((ext_vector_type(Columns)));

  float a[Rows][Depth];
  alignas(Row) float b[Depth][Columns];
  alignas(Row) float d[Rows][Columns];

  void multiply() {
    // Four rows at a time hide the latency of the additions.
    for (unsigned m = 0; m < Rows; m += 4) {
      Row sums[4] = {};
      for (unsigned k = 0; k < Depth; ++k) {
        Row row;
        std::memcpy(&row, b[k], sizeof row);
        for (unsigned i = 0; i < 4; ++i)
          sums[i] += a[m + i][k] * row;
      }
      std::memcpy(d[m], sums, sizeof sums);
    }
  }

  /// Returns the register `c + d[m][n]`. Integers wrap.
  template <bool IsFloat>
  uint32_t accumulate(uint32_t c, unsigned m, unsigned n) const {
    if constexpr (IsFloat)
      return std::bit_cast<uint32_t>(std::bit_cast<float>(c) + d[m][n]);
    return c + static_cast<int32_t>(d[m][n]);
  }
};

} // namespace llmc::emulator
