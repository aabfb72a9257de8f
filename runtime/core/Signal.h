// Where a device's thread waits for another's.

#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace llmc::runtime {

class Signal {
public:
  /// `condition` reads atomics. The devices of a stage meet every few tens of
  /// microseconds, which is less than a sleep costs, so it polls at first.
  void await(const auto &condition) {
    using Clock = std::chrono::steady_clock;
    auto bedtime = Clock::now() + std::chrono::microseconds(200);
    for (; Clock::now() < bedtime; std::this_thread::yield())
      if (condition())
        return;
    std::unique_lock lock(mutex);
    changed.wait(lock, condition);
  }

  /// Call after making a condition true.
  void wake() {
    // A sleeper has then either seen the change or begun to wait.
    mutex.lock();
    mutex.unlock();
    changed.notify_all();
  }

private:
  std::mutex mutex;
  std::condition_variable changed;
};

} // namespace llmc::runtime
