// The platform on Windows.

#include "runtime/core/Error.h"
#include "runtime/platform/Platform.h"

#include <windows.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <thread>
#include <vector>

namespace llmc::runtime::platform {
namespace {

/// In the user's language. `std::system_category` would give it in the user's
/// code page.
std::string describe(DWORD error) {
  std::array<wchar_t, 512> text{};
  FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS |
                     FORMAT_MESSAGE_MAX_WIDTH_MASK,
                 nullptr, error, 0, text.data(), text.size(), nullptr);
  return concatenate(std::filesystem::path(text.data()).string(),
                     "(Windows error ", error, ")");
}

[[noreturn]] void refuse() { throw Refusal(describe(GetLastError())); }

using Handle = std::unique_ptr<void, decltype(&CloseHandle)>;

Handle own(HANDLE handle) {
  if (!handle || handle == INVALID_HANDLE_VALUE)
    refuse();
  return {handle, CloseHandle};
}

std::filesystem::path widen(const std::string &name) {
  try {
    return std::u8string(name.begin(), name.end());
  } catch (const std::system_error &) {
    throw Refusal("its name is not UTF-8");
  }
}

} // namespace

Pages mapFile(const std::string &path) {
  // The last flag lets a folder open, so that it is not taken for a denial.
  Handle file = own(CreateFileW(
      widen(path).c_str(), GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE,
      nullptr, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr));
  if (GetFileType(file.get()) != FILE_TYPE_DISK)
    throw NotAFile();
  BY_HANDLE_FILE_INFORMATION status;
  if (!GetFileInformationByHandle(file.get(), &status))
    refuse();
  if (status.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY)
    throw NotAFile();
  uint64_t size = uint64_t{status.nFileSizeHigh} << 32 | status.nFileSizeLow;
  if (size == 0)
    return {};

  Handle section = own(
      CreateFileMappingW(file.get(), nullptr, PAGE_READONLY, 0, 0, nullptr));
  void *address = MapViewOfFile(section.get(), FILE_MAP_READ, 0, 0, size);
  if (!address)
    refuse();
  // Only an open handle keeps writers out; the view alone would not.
  return {{address, [kept = std::shared_ptr<void>(std::move(file))](
                        void *view) { UnmapViewOfFile(view); }},
          {static_cast<std::byte *>(address), size}};
}

Pages mapZeros(uint64_t size, Charge) {
  void *address = VirtualAlloc(nullptr, std::max<uint64_t>(size, 1),
                               MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (!address)
    refuse();
  return {{address, [](void *start) { VirtualFree(start, 0, MEM_RELEASE); }},
          {static_cast<std::byte *>(address), size}};
}

void makeExecutable(std::span<std::byte> code) {
  DWORD former = 0;
  if (!VirtualProtect(code.data(), code.size(), PAGE_EXECUTE_READ, &former) ||
      !FlushInstructionCache(GetCurrentProcess(), code.data(), code.size()))
    refuse();
}

uint32_t countProcessors() {
  return GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}

uint32_t countPhysicalCores() {
  // Both calls speak of this thread's group of at most 64 processors.
  DWORD_PTR allowed = 0, all = 0;
  DWORD bytes = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
  GetLogicalProcessorInformation(nullptr, &bytes);
  std::vector<SYSTEM_LOGICAL_PROCESSOR_INFORMATION> parts(
      bytes / sizeof(SYSTEM_LOGICAL_PROCESSOR_INFORMATION));
  GetLogicalProcessorInformation(parts.data(), &bytes);
  uint32_t cores = std::ranges::count_if(parts, [&](const auto &part) {
    return part.Relationship == RelationProcessorCore &&
           (part.ProcessorMask & allowed);
  });
  return cores ? cores : std::max(1U, std::thread::hardware_concurrency());
}

uint64_t countMemoryBytes() {
  MEMORYSTATUSEX status = {.dwLength = sizeof status};
  GlobalMemoryStatusEx(&status);
  return status.ullTotalPhys;
}

const char *const cudaLibrary = "nvcuda.dll";

void *openLibrary(const char *name) {
  // The default search would run a namesake in the working folder.
  HMODULE library = LoadLibraryExW(widen(name).c_str(), nullptr,
                                   LOAD_LIBRARY_SEARCH_SYSTEM32);
  if (!library) {
    std::string reason = describe(GetLastError());
    throw Refusal(concatenate(name, ": ", reason));
  }
  return library;
}

void *findSymbol(void *library, const char *name) {
  return reinterpret_cast<void *>(
      GetProcAddress(static_cast<HMODULE>(library), name));
}

} // namespace llmc::runtime::platform
