// All that the runtime asks of the operating system beyond standard C++.
// Linux.cpp and Windows.cpp each define it. Names are UTF-8 on both.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

namespace llmc::runtime::platform {

/// The system's reason for a refusal. Callers say what was refused.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct NotAFile : Refusal {
  NotAFile()
      : Refusal("it is not a file; name the file that `llmc compile` wrote") {}
};

/// Memory that starts at a page boundary, and lasts as long as `owner`.
struct Pages {
  std::shared_ptr<void> owner;
  std::span<std::byte> bytes;
  /// For a file that others can still write: whether its size has changed.
  std::function<bool()> isResized;
};

/// A whole file, read-only. A folder, a pipe or a device is `NotAFile`.
Pages mapFile(const std::string &path);

/// When zeros count against the system's memory.
enum class Charge {
  AtOnce,
  /// Windows cannot, and charges at once.
  WhenTouched,
};

/// Zeros that take no memory until they are touched.
Pages mapZeros(uint64_t size, Charge charge);

/// Lets pages from `mapZeros` be read and executed, and no longer written.
void makeExecutable(std::span<std::byte> code);

/// The most threads that the system lets this process run at once.
uint32_t countProcessors();

/// The cores that this thread may run on, not counting their SMT siblings.
uint32_t countPhysicalCores();

/// All of the machine's RAM.
uint64_t countMemoryBytes();

/// The name of NVIDIA's driver, for `openLibrary`.
extern const char *const cudaLibrary;

/// Loads a driver's library from where the system keeps them, for good.
void *openLibrary(const char *name);

/// Null if the library lacks it.
void *findSymbol(void *library, const char *name);

} // namespace llmc::runtime::platform
