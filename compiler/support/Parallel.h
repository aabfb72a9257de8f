// A parallel loop whose body may throw.

#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/Support/Threading.h>

#include <atomic>
#include <future>
#include <vector>

namespace llmc::compiler {

/// Uses every core. An exception skips the turns that have not begun, and is
/// thrown again here. The threads are its own, since lld resizes LLVM's pool.
inline void forEachInParallel(size_t count,
                              llvm::function_ref<void(size_t)> body) {
  std::atomic<size_t> next = 0;
  auto work = [&] {
    try {
      for (size_t index = next++; index < count; index = next++)
        body(index);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> workers(std::min<size_t>(
      count, llvm::hardware_concurrency().compute_thread_count()));
  for (std::future<void> &worker : workers)
    worker = std::async(std::launch::async, work);
  for (std::future<void> &worker : workers)
    worker.get();
}

} // namespace llmc::compiler
