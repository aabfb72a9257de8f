// The bits that each format of the cache gives to keys and to values.

#pragma once

#include "dialects/kernel/Kernel.h"

namespace llmc::compiler {

inline int64_t getCacheBits(llm::CacheFormat format, kernel::CacheRole role) {
  if (format == llm::CacheFormat::F16)
    return 16;
  // Even spread over its head, an outlier would leave 4 bits nothing to say.
  bool isKey = role == kernel::CacheRole::Keys;
  return format == llm::CacheFormat::Int8 || isKey ? 8 : 4;
}

} // namespace llmc::compiler
