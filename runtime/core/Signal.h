// Where a thread waits for another's work.

#pragma once

#include <xmmintrin.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace llmc::runtime {

/// Workers and devices meet every few tens of microseconds, which is less than
/// a sleep costs, so a waiter polls at first. Conditions read atomics.
class Signal {
public:
  void await(const auto &condition) {
    if (!spinUntil(condition))
      while (!condition())
        sleepUnless(condition);
  }

  /// Returns whether `condition` came true before it was time to sleep.
  static bool spinUntil(const auto &condition) {
    if (condition())
      return true;
    auto start = std::chrono::steady_clock::now();
    while (true) {
      for (int spin = 0; spin < 32; ++spin) {
        if (condition())
          return true;
        _mm_pause();
      }
      auto waited = std::chrono::steady_clock::now() - start;
      if (waited > politeWait)
        return false;
      if (waited > busyWait)
        std::this_thread::yield();
    }
  }

  /// Sleeps until the next `wake`, unless the condition holds.
  void sleepUnless(const auto &condition) {
    // The sleeper raises the flag and then reads the condition; the waker
    // writes the condition and then reads the flag. With a fence between on
    // both sides, at least one sees the other.
    std::unique_lock lock(mutex);
    hasSleepers = true;
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (!condition())
      woken.wait(lock);
  }

  /// Call after making a condition true. Cheap if nobody sleeps.
  void wake() {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (!hasSleepers)
      return;
    // Waits out a sleeper that has read the condition but is not yet asleep.
    mutex.lock();
    hasSleepers = false;
    mutex.unlock();
    woken.notify_all();
  }

private:
  /// Covers the usual wait for another thread's last task.
  static constexpr std::chrono::microseconds busyWait{50};
  /// Covers the gap between two steps. Meanwhile the core is offered to others.
  static constexpr std::chrono::milliseconds politeWait{1};

  std::atomic<bool> hasSleepers = false;
  std::mutex mutex;
  std::condition_variable woken;
};

} // namespace llmc::runtime
