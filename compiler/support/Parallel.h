// A parallel loop whose body may throw.

#pragma once

#include <llvm/Support/Parallel.h>

#include <atomic>
#include <exception>

namespace llmc::compiler {

/// Uses every core. The first exception skips the turns that have not begun,
/// and is thrown again here.
inline void forEachInParallel(size_t count,
                              llvm::function_ref<void(size_t)> body) {
  std::atomic_flag failed;
  std::exception_ptr exception;
  llvm::parallelFor(0, count, [&](size_t index) {
    try {
      if (!failed.test())
        body(index);
    } catch (...) {
      if (!failed.test_and_set())
        exception = std::current_exception();
    }
  });
  if (exception)
    std::rethrow_exception(exception);
}

} // namespace llmc::compiler
