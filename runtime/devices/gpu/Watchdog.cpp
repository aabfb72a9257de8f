// Gives up on cards that hang, and keeps what they hold until they answer.

#include "runtime/devices/gpu/Watchdog.h"

#include <thread>

namespace llmc::runtime {

using namespace std::chrono_literals;

bool Watchdog::pause(std::chrono::steady_clock::duration waited) {
  if (waited > timeout)
    isHung = true;
  // The drivers' own waits spin too. Only a long one can afford to sleep.
  else if (waited > 1s)
    std::this_thread::sleep_for(1ms);
  else
    std::this_thread::yield();
  return !isHung;
}

void Watchdog::keep(std::unique_ptr<Remains> remains) noexcept {
  remains->next = std::move(kept);
  kept = std::move(remains);
}

void Watchdog::retire(std::function<void()> finish) noexcept {
  if (!kept)
    return finish();
  auto awaitAndFree = [this, finish = std::move(finish)] {
    // One card may yet read another's pinned memory.
    for (Remains *remains = kept.get(); remains; remains = remains->next.get())
      remains->awaitEnd();
    kept.reset();
    finish();
  };
  try {
    std::thread(std::move(awaitAndFree)).detach();
  } catch (const std::exception &) { // NOLINT(bugprone-empty-catch)
    // With no thread to spare, a leak is better than blocking for good.
  }
}

} // namespace llmc::runtime
