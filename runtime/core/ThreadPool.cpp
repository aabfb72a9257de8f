// Persistent workers for parallel loops as short as a few microseconds.

#include "runtime/core/ThreadPool.h"

#include "runtime/core/Error.h"

#include <algorithm>

namespace llmc::runtime {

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
  progressed.await(isDone);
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
    if (!Signal::spinUntil(isWanted))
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
