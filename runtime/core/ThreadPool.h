// Persistent workers for parallel loops as short as a few microseconds.

#pragma once

#include "runtime/core/Signal.h"

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <new>
#include <thread>
#include <vector>

namespace llmc::runtime {

/// Each thread gets a run of a loop's tasks and takes them from the front, so
/// it streams through memory and writes no cache line that another needs. Then
/// it steals from the backs of the other runs. A loop ends when its tasks are
/// done: nobody waits for a worker that is asleep or has lost its core.
class ThreadPool {
public:
  static constexpr uint32_t maxTasks = INT32_MAX;

  /// The thread that calls `run` is one of `threads`.
  explicit ThreadPool(uint32_t threads);
  ~ThreadPool();

  uint32_t size() const { return shares.size(); }

  /// Calls `body(task, thread)` for each task below `tasks` and returns when
  /// all are done. `thread` is below `size()`. The body must not throw. It may
  /// be copied: a small one reaches a worker in the cache line of its tasks.
  template <typename Body>
  void run(uint32_t tasks, const Body &body) {
    if constexpr (sizeof(Body) > sizeof(Loop::body) ||
                  alignof(Body) > alignof(Loop) ||
                  !std::is_trivially_copyable_v<Body>) {
      run(tasks, std::cref(body));
    } else {
      Loop loop{.call = [](const void *erased, uint32_t task,
                           uint32_t thread) noexcept {
        (*static_cast<const Body *>(erased))(task, thread);
      }};
      new (loop.body.data()) Body(body);
      dispatch(tasks, loop);
    }
  }

private:
  /// Processors fetch cache lines in pairs.
  static constexpr size_t apart = 128;

  struct Loop {
    alignas(uint64_t) std::array<std::byte, 48> body;
    void (*call)(const void *body, uint32_t task, uint32_t thread);
  };

  struct alignas(uint64_t) Range {
    uint32_t begin, end;
    bool empty() const { return begin == end; }
  };

  struct alignas(apart) Share {
    Loop loop;
    /// The tasks that nobody has claimed. However late a claim comes, it is for
    /// the loop that it landed in, and keeps that loop from ending.
    std::atomic<Range> unclaimed;
  };

  void dispatch(uint32_t tasks, const Loop &loop);
  /// Runs what is left of the share that is `distance` after the thread's own,
  /// and returns how many tasks that was.
  uint32_t drain(uint32_t thread, uint32_t distance);
  void work(uint32_t thread);
  void stop();

  std::vector<Share> shares;
  std::vector<std::thread> workers;
  std::atomic<bool> stopping = false;
  alignas(apart) Signal started;
  alignas(apart) Signal progressed;
  /// The tasks of all loops that workers have finished, and that the caller has
  /// left to them. Both wrap around.
  alignas(apart) std::atomic<uint32_t> finished = 0;
  alignas(apart) uint32_t delegated = 0;
};

} // namespace llmc::runtime
