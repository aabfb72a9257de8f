// Errors, notes and timing, as the commands report them.

#pragma once

#include <fmt/format.h>

#include <chrono>
#include <stdexcept>

namespace llmc::tools {

template <typename... Arguments>
[[noreturn]] void failCommand(fmt::format_string<Arguments...> format,
                              Arguments &&...arguments) {
  throw std::runtime_error(
      fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <typename... Arguments>
void printNote(fmt::format_string<Arguments...> format,
               Arguments &&...arguments) {
  fmt::print(stderr, "llmc: note: {}\n",
             fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <typename Work>
double secondsTakenBy(const Work &work) {
  auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
      .count();
}

} // namespace llmc::tools
