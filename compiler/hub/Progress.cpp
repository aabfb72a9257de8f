// Draws a progress bar, or prints lines that suit a log.

#include "compiler/hub/Progress.h"

#include <fmt/format.h>

namespace llmc::compiler::hub {

using namespace std::chrono_literals;

std::string formatSize(uint64_t bytes) {
  double size = bytes;
  for (const char *unit : {"B", "KiB", "MiB"}) {
    if (size < 999.5)
      return fmt::format("{:.3g} {}", size, unit);
    size /= 1024;
  }
  return fmt::format("{:.1f} GiB", size);
}

Progress::Progress(std::string name, uint64_t done, uint64_t total,
                   bool drawsBar)
    : name(std::move(name)), first(done), total(total), drawsBar(drawsBar) {
  if (drawsBar)
    drawBar(done);
  else
    fmt::print(stderr, "downloading {} ({}{})\n", this->name, formatSize(total),
               done ? ", resuming at " + formatSize(done) : "");
}

Progress::~Progress() {
  if (drawsBar)
    std::fputc('\n', stderr);
}

// The line stays under 80 columns: one that wraps cannot be redrawn.
void Progress::drawBar(uint64_t done) const {
  constexpr uint64_t width = 16;
  uint64_t percent = total ? done * 100 / total : 100;
  std::chrono::duration<double> elapsed = Clock::now() - started;
  uint64_t rate = done > first ? (done - first) / elapsed.count() : 0;
  fmt::print(stderr, "\r{:<32.32} [{:<{}}] {:>3}% {:>9} {:>9}/s", name,
             std::string(percent * width / 100, '='), width, percent,
             formatSize(total), formatSize(rate));
}

void Progress::update(uint64_t done) {
  bool isDue = Clock::now() - shown >= (drawsBar ? 100ms : 10s);
  if (drawsBar && (isDue || done == total))
    drawBar(done);
  else if (isDue)
    fmt::print(stderr, "downloading {}: {} of {}\n", name, formatSize(done),
               formatSize(total));
  if (isDue)
    shown = Clock::now();
}

} // namespace llmc::compiler::hub
