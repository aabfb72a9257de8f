// Errors, notes and timing, as the commands report them.

#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <stdexcept>

namespace llmc::tools {

template <typename... Arguments>
[[noreturn]] void failCommand(fmt::format_string<Arguments...> format,
                              Arguments &&...arguments) {
  throw std::runtime_error(
      fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// Prints a line to standard error. If that fails, the command goes on.
template <typename... Arguments>
void printStatus(fmt::format_string<Arguments...> format,
                 Arguments &&...arguments) {
  std::string line = fmt::format(format, std::forward<Arguments>(arguments)...);
  std::fprintf(stderr, "llmc: %s\n", line.c_str());
}

template <typename... Arguments>
void printNote(fmt::format_string<Arguments...> format,
               Arguments &&...arguments) {
  printStatus("note: {}",
              fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// Throws if anything that went to standard output was lost.
inline void flushOutput() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout))
    failCommand("cannot write the output: {}", std::strerror(errno));
}

inline std::string formatSize(uint64_t bytes) {
  double size = bytes;
  const char *unit = "B";
  for (const char *larger : {"KiB", "MiB", "GiB"})
    if (size >= 1024) {
      size /= 1024;
      unit = larger;
    }
  return fmt::format("{:.4g} {}", size, unit);
}

template <typename Work>
double secondsTakenBy(const Work &work) {
  auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
      .count();
}

} // namespace llmc::tools
