// The pool's promises, with more threads than cores and with sleeping workers.

#include "runtime/core/ThreadPool.h"

#include "runtime/platform/Platform.h"

#include <gmock/gmock.h>

#include <barrier>
#include <chrono>

namespace llmc::runtime {
namespace {

using namespace std::chrono_literals;

TEST(ThreadPoolTest, RunsEachTaskOnceAndPublishesItsWrites) {
  for (uint32_t threads : {1, 2, 9}) {
    ThreadPool pool(threads);
    std::vector<std::atomic<bool>> busy(threads);
    for (uint32_t loop = 0; loop < 20000; ++loop) {
      std::vector<uint32_t> runs(loop % 13);
      pool.run(runs.size(), [&](uint32_t task, uint32_t thread) {
        EXPECT_FALSE(busy.at(thread).exchange(true));
        ++runs.at(task);
        busy[thread] = false;
      });
      ASSERT_THAT(runs, testing::Each(1U));
    }
  }
}

TEST(ThreadPoolTest, ALoneTaskStaysOnTheCaller) {
  ThreadPool pool(3);
  std::thread::id caller = std::this_thread::get_id();
  for (int loop = 0; loop < 1000; ++loop)
    pool.run(1, [&](uint32_t, uint32_t) {
      EXPECT_EQ(std::this_thread::get_id(), caller);
    });
}

// A lost wake-up would hang this test.
TEST(ThreadPoolTest, WakesSleepingWorkersAndASleepingCaller) {
  constexpr uint32_t threads = 4;
  ThreadPool pool(threads);
  std::barrier everyone(threads);
  for (int loop = 0; loop < 20; ++loop) {
    std::this_thread::sleep_for(loop * 200us);
    std::atomic<uint32_t> done = 0;
    pool.run(threads, [&](uint32_t, uint32_t thread) {
      everyone.arrive_and_wait();
      if (thread != 0)
        std::this_thread::sleep_for(loop * 200us);
      ++done;
    });
    EXPECT_EQ(done, threads);
  }
}

TEST(ThreadPoolTest, CountsOnlyTheCoresInTheAffinityMask) {
  std::thread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(platform::countPhysicalCores(), 1U);
  }).join();
}

} // namespace
} // namespace llmc::runtime
