// Turns exceptions into statuses, at the edge of a C API.

#pragma once

#include "runtime/core/Error.h"

#include <xmmintrin.h>

#include <array>
#include <cfenv>
#include <cstdio>

namespace llmc::runtime {

/// A fixed buffer, since reporting an error must not fail. It is not exported,
/// so each library has its own.
inline thread_local std::array<char, 4096> lastError;

inline llmc_status report(llmc_status status, const char *message) {
  std::snprintf(lastError.data(), lastError.size(), "%s", message);
  return status;
}

/// A pointer of any type that must not be null.
struct Required {
  Required(const auto *pointer) : isNull(!pointer) {}
  bool isNull;
};

/// Sets the host program's rounding, traps and flags aside for a scope.
/// MinGW's `fesetenv` covers only the x87 unit.
class DefaultFloatMode {
public:
  DefaultFloatMode() {
    std::fegetenv(&former);
    std::fesetenv(FE_DFL_ENV);
    _mm_setcsr(_MM_MASK_MASK);
  }
  ~DefaultFloatMode() {
    std::fesetenv(&former);
    _mm_setcsr(formerSse);
  }

private:
  std::fenv_t former;
  unsigned formerSse = _mm_getcsr();
};

/// Runs `body` if none of the `required` pointers is null.
template <typename Body>
llmc_status guard(std::initializer_list<Required> required,
                  Body body) noexcept {
  for (Required pointer : required)
    if (pointer.isNull)
      return report(LLMC_INVALID_ARGUMENT, "a required pointer is NULL");
  DefaultFloatMode mode;
  try {
    body();
    return LLMC_OK;
  } catch (const Error &error) {
    return report(error.status, error.what());
  } catch (const std::bad_alloc &) {
    return report(LLMC_OUT_OF_MEMORY, "the host is out of memory");
  } catch (const std::exception &error) {
    return report(LLMC_INTERNAL_ERROR, error.what());
  } catch (...) {
    return report(LLMC_INTERNAL_ERROR, "a callback threw an exception");
  }
}

} // namespace llmc::runtime
