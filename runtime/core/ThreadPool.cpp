// Persistent workers for parallel loops as short as a few microseconds.

#include "runtime/core/ThreadPool.h"

#include "runtime/core/Error.h"

#include <xmmintrin.h>

#include <algorithm>
#include <chrono>

namespace llmc::runtime {
namespace {

using namespace std::chrono_literals;

/// Covers the usual wait for another thread's last task.
constexpr auto busyWait = 50us;
/// Covers the gap between two steps. Meanwhile the core is offered to others.
constexpr auto politeWait = 1ms;

/// Returns whether `condition` came true before it was time to sleep.
template <typename Condition>
bool spinUntil(Condition condition) {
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

} // namespace

// The sleeper raises the flag and then reads the condition; the waker writes
// the condition and then reads the flag. With a fence between on both sides, at
// least one sees the other.
template <typename Condition>
void ThreadPool::Event::sleepUnless(Condition condition) {
  std::unique_lock lock(mutex);
  hasSleepers = true;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (!condition())
    woken.wait(lock);
}

void ThreadPool::Event::wake() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (!hasSleepers)
    return;
  // Waits out a sleeper that has read the condition but is not yet asleep.
  mutex.lock();
  hasSleepers = false;
  mutex.unlock();
  woken.notify_all();
}

ThreadPool::ThreadPool(uint32_t threads) : shares(threads) {
  workers.reserve(threads);
  try {
    for (uint32_t thread = 1; thread < threads; ++thread)
      workers.emplace_back([this, thread] { work(thread); });
  } catch (const std::exception &error) {
    stop();
    fail(LLMC_OUT_OF_MEMORY, "cannot start ", threads,
         " threads: ", error.what(), "; ask for fewer");
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping = true;
  started.wake();
  for (std::thread &worker : workers)
    worker.join();
}

void ThreadPool::dispatch(uint32_t tasks, const Loop &loop) {
  uint32_t threads = std::min(tasks, size());
  if (threads <= 1) {
    for (uint32_t task = 0; task < tasks; ++task)
      loop.call(loop.body.data(), task, 0);
    return;
  }
  // The caller starts first, so its share is among the longer ones.
  auto startOf = [&](uint32_t thread) {
    return thread * (tasks / threads) + std::min(thread, tasks % threads);
  };
  for (uint32_t thread = 0; thread < threads; ++thread) {
    shares[thread].loop = loop;
    shares[thread].unclaimed.store({startOf(thread), startOf(thread + 1)},
                                   std::memory_order_release);
  }
  started.wake();

  delegated += tasks - drain(0, 0);
  auto isDone = [this] { return finished == delegated; };
  for (uint32_t distance = 1; distance < threads && !isDone(); ++distance)
    delegated -= drain(0, distance);
  if (!spinUntil(isDone))
    while (!isDone())
      progressed.sleepUnless(isDone);
}

uint32_t ThreadPool::drain(uint32_t thread, uint32_t distance) {
  auto &[loop, unclaimed] = shares[(thread + distance) % size()];
  uint32_t done = 0;
  for (Range left = unclaimed; !left.empty(); left = unclaimed) {
    Range rest = left;
    uint32_t task = distance == 0 ? rest.begin++ : --rest.end;
    if (unclaimed.compare_exchange_weak(left, rest)) {
      loop.call(loop.body.data(), task, thread);
      ++done;
    }
  }
  return done;
}

void ThreadPool::work(uint32_t thread) {
  auto isWanted = [&] {
    return !shares[thread].unclaimed.load().empty() || stopping;
  };
  while (!stopping) {
    // Any new loop ends the sleep, even one that is over by the time this
    // thread is up: more are likely to follow, and spinning catches them.
    if (!spinUntil(isWanted))
      started.sleepUnless(isWanted);
    for (uint32_t distance = 0; distance < size(); ++distance) {
      if (uint32_t done = drain(thread, distance)) {
        finished += done;
        progressed.wake();
      }
      if (isWanted())
        break;
    }
  }
}

} // namespace llmc::runtime
