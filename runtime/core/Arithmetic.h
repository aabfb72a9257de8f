// Arithmetic on sizes, where wrapping around would hide a mistake.

#pragma once

#include "runtime/core/Error.h"

#include <cstdint>

namespace llmc::runtime {

constexpr uint64_t ceilDivide(uint64_t value, uint64_t divisor) {
  return value / divisor + (value % divisor != 0);
}

constexpr uint64_t alignUp(uint64_t value, uint64_t alignment) {
  return ceilDivide(value, alignment) * alignment;
}

/// Whether `size` bytes at `offset` end by `limit`.
constexpr bool isWithin(uint64_t offset, uint64_t size, uint64_t limit) {
  return offset <= limit && size <= limit - offset;
}

[[noreturn]] inline void failOverflow() {
  fail(LLMC_BAD_ARTIFACT,
       "a size in the artifact overflows 64 bits; compile it again");
}

inline uint64_t checkedAdd(uint64_t lhs, uint64_t rhs) {
  uint64_t sum = 0;
  if (__builtin_add_overflow(lhs, rhs, &sum))
    failOverflow();
  return sum;
}

inline uint64_t checkedMultiply(uint64_t lhs, uint64_t rhs) {
  uint64_t product = 0;
  if (__builtin_mul_overflow(lhs, rhs, &product))
    failOverflow();
  return product;
}

} // namespace llmc::runtime
