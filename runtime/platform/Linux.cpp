// The platform on Linux.

#include "runtime/core/Arithmetic.h"
#include "runtime/platform/ControlGroups.h"
#include "runtime/platform/Platform.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <set>
#include <system_error>
#include <vector>

namespace llmc::runtime::platform {
namespace {

constexpr uint64_t hugePageBytes = uint64_t{2} << 20;

[[noreturn]] void refuse() {
  throw Refusal(std::generic_category().message(errno));
}

struct Descriptor {
  ~Descriptor() {
    if (number >= 0)
      close(number);
  }
  int number;
};

Pages map(uint64_t size, int protection, int flags, int descriptor) {
  void *address =
      mmap(nullptr, size, protection, MAP_PRIVATE | flags, descriptor, 0);
  if (address == MAP_FAILED)
    refuse();
  return {{address, [size](void *start) { munmap(start, size); }},
          {static_cast<std::byte *>(address), size}};
}

/// Only advice: not every kernel or file system has them.
void preferHugePages(const Pages &pages) {
  madvise(pages.bytes.data(), pages.bytes.size(), MADV_HUGEPAGE);
}

} // namespace

Pages mapFile(const std::string &path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  auto file = std::make_shared<Descriptor>(
      open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (file->number < 0 || fstat(file->number, &status) != 0)
    refuse();
  if (!S_ISREG(status.st_mode))
    throw NotAFile();
  if (status.st_size == 0)
    return {};
  Pages pages = map(status.st_size, PROT_READ, 0, file->number);
  pages.isResized = [file, size = status.st_size] {
    struct stat now{};
    return fstat(file->number, &now) == 0 && now.st_size != size;
  };
  preferHugePages(pages);
  return pages;
}

Pages mapZeros(uint64_t size, Charge charge) {
  Pages pages =
      map(checkedAdd(size, hugePageBytes), PROT_READ | PROT_WRITE,
          MAP_ANONYMOUS | (charge == Charge::AtOnce ? 0 : MAP_NORESERVE), -1);
  auto address = reinterpret_cast<uintptr_t>(pages.bytes.data());
  pages.bytes =
      pages.bytes.subspan(alignUp(address, hugePageBytes) - address, size);
  preferHugePages(pages);
  return pages;
}

void makeExecutable(std::span<std::byte> code) {
  if (mprotect(code.data(), code.size(), PROT_READ | PROT_EXEC) != 0)
    refuse();
}

/// For each processor that this thread may run on, the name of its core.
static std::vector<std::string> listCores() {
  cpu_set_t allowed;
  // This fails on a machine with more processors than the set holds.
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
    std::memset(&allowed, 0xff, sizeof allowed);
  std::vector<std::string> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu)
    if (CPU_ISSET(cpu, &allowed))
      std::ifstream(concatenate("/sys/devices/system/cpu/cpu", cpu,
                                "/topology/thread_siblings_list")) >>
          cores.emplace_back(std::to_string(cpu));
  return cores;
}

uint32_t countProcessors() {
  return std::min<size_t>(listCores().size(), readProcessorQuota());
}

uint32_t countPhysicalCores() {
  std::vector<std::string> cores = listCores();
  return std::set(cores.begin(), cores.end()).size();
}

uint64_t countMemoryBytes() {
  return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

const char *const cudaLibrary = "libcuda.so.1";

void *openLibrary(const char *name) {
  void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!library)
    throw Refusal(dlerror());
  return library;
}

void *findSymbol(void *library, const char *name) {
  return dlsym(library, name);
}

} // namespace llmc::runtime::platform
