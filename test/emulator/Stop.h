// Ends the program when a kernel or its host breaks a rule.

#pragma once

#include <cstdio>
#include <cstdlib>
#include <fmt/format.h>

namespace llmc::emulator {

/// Differs from every status that llmc exits with, so that a test which expects
/// an error from the runtime cannot pass on one from the emulator.
constexpr int stopStatus = 70;

template <typename... Args>
[[noreturn, gnu::cold, gnu::noinline]] void
stop(fmt::format_string<Args...> format, Args &&...args) {
  fmt::print(stderr, "llmc-emulate: {}\n",
             fmt::format(format, std::forward<Args>(args)...));
  std::fflush(nullptr);
  std::_Exit(stopStatus);
}

} // namespace llmc::emulator
