// A session's side of the program that embeds it: its monitor and its machine.

#pragma once

#include "runtime/core/Error.h"

#include <chrono>

namespace llmc::runtime {

class Host {
public:
  explicit Host(const llmc_monitor &monitor = {}, std::string root = "/")
      : root(std::move(root)), monitor(monitor) {}

  /// These two report progress, and throw if the program cancels.
  void begin(llmc_activity next, uint64_t amount) {
    activity = next;
    done = 0;
    total = amount;
    advance(0);
  }
  void advance(uint64_t amount) {
    done += amount;
    if (monitor.progress &&
        !monitor.progress(monitor.user, activity, done, total))
      fail(LLMC_CANCELLED, "the program cancelled the call");
  }

  void log(llmc_level level, const std::string &message) const {
    if (monitor.log && !message.empty())
      monitor.log(monitor.user, level, message.c_str());
  }

  /// How long to wait for a GPU.
  std::chrono::milliseconds timeout() const {
    if (monitor.timeout_milliseconds)
      return std::chrono::milliseconds(monitor.timeout_milliseconds);
    return std::chrono::minutes(5);
  }

  /// Where a diagnosis looks for /dev and /sys.
  const std::string root;

private:
  llmc_monitor monitor;
  llmc_activity activity = LLMC_LOADING;
  uint64_t done = 0;
  uint64_t total = 0;
};

} // namespace llmc::runtime
