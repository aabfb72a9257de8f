// Shows a download's progress on stderr.

#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace llmc::compiler::hub {

/// Such as "257 MiB".
std::string formatSize(uint64_t bytes);

/// Redraws a bar in place, or else adds a plain line now and then.
class Progress {
public:
  Progress(std::string name, uint64_t done, uint64_t total, bool drawsBar);
  Progress(const Progress &) = delete;
  /// Ends the bar's line, so that an error starts on its own.
  ~Progress();

  void update(uint64_t done);

private:
  using Clock = std::chrono::steady_clock;

  void drawBar(uint64_t done) const;

  std::string name;
  uint64_t first, total;
  bool drawsBar;
  Clock::time_point started = Clock::now(), shown = started;
};

} // namespace llmc::compiler::hub
