// Memory from the operating system: files, zero pages and code.

#include "runtime/core/Mapping.h"

#include "runtime/core/Error.h"

#include <algorithm>

namespace llmc::runtime {
namespace {

platform::Pages allocate(uint64_t size, const char *purpose,
                         platform::Charge charge) {
  try {
    return platform::mapZeros(size, charge);
  } catch (const platform::Refusal &refusal) {
    fail(LLMC_OUT_OF_MEMORY, "cannot allocate ", inMebibytes(size), " for ",
         purpose, ": ", refusal.what());
  }
}

} // namespace

Mapping Mapping::ofFile(const std::string &path) {
  try {
    return Mapping(platform::mapFile(path));
  } catch (const platform::Refusal &refusal) {
    fail(LLMC_IO_ERROR, "cannot open ", path, ": ", refusal.what());
  }
}

Mapping Mapping::ofZeros(uint64_t size, const char *purpose) {
  return Mapping(allocate(size, purpose, platform::Charge::AtOnce));
}

Mapping Mapping::ofSparseZeros(uint64_t size, const char *purpose) {
  return Mapping(allocate(size, purpose, platform::Charge::WhenTouched));
}

Mapping Mapping::ofCode(Bytes code) {
  // A copy runs even where the artifact's file system is mounted noexec.
  Mapping mapping = ofZeros(code.size(), "the kernels");
  std::ranges::copy(code, mapping.data());
  try {
    platform::makeExecutable(mapping.pages.bytes);
  } catch (const platform::Refusal &refusal) {
    fail(LLMC_NO_DEVICE,
         "the system's policy forbids making the kernels executable: ",
         refusal.what());
  }
  return mapping;
}

} // namespace llmc::runtime
