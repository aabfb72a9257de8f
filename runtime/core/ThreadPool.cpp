// Persistent workers for parallel loops as short as a few microseconds.

#include "runtime/core/ThreadPool.h"

#include "runtime/core/Error.h"

#include <xmmintrin.h>

#include <chrono>
#include <system_error>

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

uint32_t nextTask(uint64_t claims) { return static_cast<uint32_t>(claims); }
bool hasTask(uint64_t claims) { return nextTask(claims) < claims >> 32; }

} // namespace

// The sleeper counts itself and then reads the condition; the waker writes the
// condition and then reads the count. All four are sequentially consistent, so
// at least one side sees the other.
template <typename Condition>
void ThreadPool::Event::sleepUntil(Condition condition) {
  std::unique_lock lock(mutex);
  ++sleepers;
  changed.wait(lock, condition);
  --sleepers;
}

void ThreadPool::Event::wake() {
  if (sleepers == 0)
    return;
  // Waits out a sleeper that has read the condition but is not yet asleep.
  mutex.lock();
  mutex.unlock();
  changed.notify_all();
}

ThreadPool::ThreadPool(uint32_t threads) {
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

void ThreadPool::dispatch(uint32_t tasks, const void *body, Call call) {
  if (tasks <= 1 || workers.empty()) {
    for (uint32_t task = 0; task < tasks; ++task)
      call(body, task, 0);
    return;
  }
  currentBody = body;
  currentCall = call;
  unfinished.store(tasks, std::memory_order_relaxed);
  loops.store(loops + 1, std::memory_order_relaxed);
  claims = uint64_t{tasks} << 32;
  started.wake();

  runClaimedTasks(0);
  auto isDone = [this] { return unfinished == 0; };
  if (!spinUntil(isDone))
    finished.sleepUntil(isDone);
}

void ThreadPool::runClaimedTasks(uint32_t thread) {
  uint32_t done = 0;
  for (uint64_t claim = claims++; hasTask(claim); claim = claims++, ++done)
    currentCall(currentBody, nextTask(claim), thread);
  if (done && unfinished.fetch_sub(done) == done)
    finished.wake();
}

void ThreadPool::work(uint32_t thread) {
  auto isWanted = [this] { return hasTask(claims) || stopping; };
  while (!stopping) {
    if (!spinUntil(isWanted)) {
      // Any new loop ends the sleep, even one that is over by the time this
      // thread is up: more are likely to follow, and spinning catches them.
      uint32_t seen = loops;
      started.sleepUntil([&] { return loops != seen || isWanted(); });
    }
    runClaimedTasks(thread);
  }
}

} // namespace llmc::runtime
