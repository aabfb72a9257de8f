// Binary search over numbers.

#pragma once

#include <cstdint>

namespace llmc::compiler {

/// The first number in [begin, end) that `holds` is true of, as it must be of
/// all later ones; or `end`.
template <typename Predicate>
int64_t findFirst(int64_t begin, int64_t end, const Predicate &holds) {
  while (begin < end) {
    int64_t middle = begin + (end - begin) / 2;
    if (holds(middle))
      end = middle;
    else
      begin = middle + 1;
  }
  return end;
}

} // namespace llmc::compiler
