// Persistent workers for parallel loops as short as a few microseconds.

#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

namespace llmc::runtime {

/// Threads claim tasks from one counter, and a loop ends when its tasks are
/// done: nobody waits for a worker that is asleep or has lost its core.
class ThreadPool {
public:
  static constexpr uint32_t maxTasks = INT32_MAX;

  /// The thread that calls `run` is one of `threads`.
  explicit ThreadPool(uint32_t threads);
  ~ThreadPool();

  uint32_t size() const { return workers.size() + 1; }

  /// Calls `body(task, thread)` for each task below `tasks` and returns when
  /// all are done. `thread` is below `size()`. The body must not throw.
  template <typename Body>
  void run(uint32_t tasks, const Body &body) {
    dispatch(tasks, &body,
             [](const void *erased, uint32_t task, uint32_t thread) noexcept {
               (*static_cast<const Body *>(erased))(task, thread);
             });
  }

private:
  using Call = void (*)(const void *body, uint32_t task, uint32_t thread);

  /// Where threads sleep once spinning has stopped paying.
  class Event {
  public:
    template <typename Condition>
    void sleepUntil(Condition condition);
    /// Call after making the condition true. One load if nobody sleeps.
    void wake();

  private:
    alignas(64) std::atomic<uint32_t> sleepers = 0;
    std::mutex mutex;
    std::condition_variable changed;
  };

  void dispatch(uint32_t tasks, const void *body, Call call);
  void runClaimedTasks(uint32_t thread);
  void work(uint32_t thread);
  void stop();

  /// The loop's task count in the high half and its next task in the low. One
  /// word holds both so that a late worker's claim is judged against the loop
  /// that it landed in. A good claim keeps that loop, and so its body, alive.
  alignas(64) std::atomic<uint64_t> claims = 0;
  const void *currentBody = nullptr;
  Call currentCall = nullptr;
  std::atomic<uint32_t> loops = 0;
  std::atomic<bool> stopping = false;
  alignas(64) std::atomic<uint32_t> unfinished = 0;
  Event started;
  Event finished;
  std::vector<std::thread> workers;
};

} // namespace llmc::runtime
