// Memory from the operating system: files, zero pages and code.

#include "runtime/core/Mapping.h"

#include "runtime/core/Arithmetic.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace llmc::runtime {
namespace {

constexpr uint64_t hugePageBytes = uint64_t{2} << 20;

std::string describeErrno() { return std::generic_category().message(errno); }

struct Descriptor {
  ~Descriptor() {
    if (number >= 0)
      close(number);
  }
  int number;
};

} // namespace

void Mapping::Unmap::operator()(void *address) const { munmap(address, size); }

bool Mapping::map(uint64_t size, int protection, int flags, int descriptor) {
  void *address =
      mmap(nullptr, size, protection, MAP_PRIVATE | flags, descriptor, 0);
  if (address == MAP_FAILED)
    return false;
  pages = {address, Unmap{size}};
  contents = {static_cast<std::byte *>(address), size};
  return true;
}

Mapping Mapping::ofFile(const std::string &path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  Descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status{};
  if (file.number < 0 || fstat(file.number, &status) != 0)
    fail(LLMC_IO_ERROR, "cannot open ", path, ": ", describeErrno());
  if (!S_ISREG(status.st_mode))
    fail(LLMC_IO_ERROR, "cannot open ", path,
         ": it is not a file; name the file that `llmc compile` wrote");

  Mapping mapping;
  if (status.st_size && !mapping.map(status.st_size, PROT_READ, 0, file.number))
    fail(LLMC_IO_ERROR, "cannot map ", path, ": ", describeErrno());
  // Where the file system can, what it reads from disk lands on huge pages.
  madvise(mapping.data(), status.st_size, MADV_HUGEPAGE);
  return mapping;
}

Mapping Mapping::mapZeros(uint64_t size, const char *purpose, int flags) {
  Mapping mapping;
  if (!mapping.map(checkedAdd(size, hugePageBytes), PROT_READ | PROT_WRITE,
                   MAP_ANONYMOUS | flags, -1))
    fail(LLMC_OUT_OF_MEMORY, "cannot allocate ", inMebibytes(size), " for ",
         purpose, ": ", describeErrno());
  auto address = reinterpret_cast<uintptr_t>(mapping.data());
  mapping.contents =
      mapping.contents.subspan(alignUp(address, hugePageBytes) - address, size);
  madvise(mapping.data(), size, MADV_HUGEPAGE); // Only advice.
  return mapping;
}

Mapping Mapping::ofZeros(uint64_t size, const char *purpose) {
  return mapZeros(size, purpose, 0);
}

Mapping Mapping::ofSparseZeros(uint64_t size, const char *purpose) {
  return mapZeros(size, purpose, MAP_NORESERVE);
}

Mapping Mapping::ofCode(Bytes code) {
  // A copy runs even where the artifact's file system is mounted noexec.
  Mapping mapping = ofZeros(code.size(), "the kernels");
  std::ranges::copy(code, mapping.data());
  if (mprotect(mapping.data(), code.size(), PROT_READ | PROT_EXEC) != 0)
    fail(LLMC_NO_DEVICE,
         "the system's policy forbids making the kernels executable: ",
         describeErrno());
  return mapping;
}

} // namespace llmc::runtime
