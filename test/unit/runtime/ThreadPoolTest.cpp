// The pool's promises, with more threads than cores and with sleeping workers.

#include "runtime/core/ThreadPool.h"

#include "runtime/platform/ControlGroups.h"
#include "runtime/platform/Platform.h"

#include <gmock/gmock.h>

#include <barrier>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <latch>
#include <map>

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

// Without stealing this would hang.
TEST(ThreadPoolTest, OthersFinishTheShareOfAThreadThatIsHeldUp) {
  constexpr uint32_t tasks = 30;
  ThreadPool pool(3);
  // The first task of each share.
  for (uint32_t held : {0, 10, 20}) {
    std::latch others(tasks - 1);
    pool.run(tasks, [&](uint32_t task, uint32_t) {
      if (task == held)
        others.wait();
      else
        others.count_down();
    });
    EXPECT_TRUE(others.try_wait());
  }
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
    EXPECT_EQ(platform::countProcessors(), 1U);
  }).join();
}

// The files are as the kernel's cgroup-v2.rst and sched-bwc.rst describe them.
TEST(ThreadPoolTest, ReadsTheTightestQuotaOfTheControlGroups) {
  namespace fs = std::filesystem;
  auto read = [](const char *groups,
                 const std::map<std::string, std::string> &files) {
    fs::path root =
        testing::TempDir() + "llmc-groups-" + std::to_string(getpid());
    auto write = [](const fs::path &path, const std::string &text) {
      fs::create_directories(path.parent_path());
      std::ofstream(path) << text << '\n';
    };
    write(root / "proc/self/cgroup", groups);
    for (const auto &[name, text] : files)
      write(root / "sys/fs/cgroup" / name, text);
    uint32_t quota = platform::readProcessorQuota(root.string());
    fs::remove_all(root);
    return quota;
  };
  EXPECT_EQ(read("0::/", {{"cpu.max", "max 100000"}}), UINT32_MAX);
  EXPECT_EQ(read("0::/", {{"cpu.max", "20000 100000"}}), 1U);
  EXPECT_EQ(read("0::/pod/a:b", {{"pod/cpu.max", "250000 100000"},
                                 {"pod/a:b/cpu.max", "800000 100000"}}),
            3U);
  // Docker mounts the container's own group of version 1 as the root.
  const char *old = "3:cpuset:/\n2:cpu,cpuacct:/docker/1f\n0::/";
  EXPECT_EQ(read(old, {{"cpu/cpu.cfs_quota_us", "200000"},
                       {"cpu/cpu.cfs_period_us", "50000"}}),
            4U);
  EXPECT_EQ(read(old, {{"cpu/cpu.cfs_quota_us", "-1"},
                       {"cpu/cpu.cfs_period_us", "100000"}}),
            UINT32_MAX);
}

} // namespace
} // namespace llmc::runtime
