// A draft on Windows: a file that is marked for deletion while it is written.

#include "support/Draft.h"

#include <windows.h>

#include <algorithm>

namespace llmc::support {
namespace {

namespace fs = std::filesystem;

void check(bool succeeded) {
  if (!succeeded)
    throw std::system_error(GetLastError(), std::system_category());
}

class WindowsDraft final : public Draft {
public:
  explicit WindowsDraft(const fs::path &destination)
      : destination(destination), partial(destination) {
    partial += "." + std::to_string(GetCurrentProcessId()) + ".partial";
    HANDLE handle = CreateFileW(
        partial.c_str(), GENERIC_READ | GENERIC_WRITE | DELETE, /*share=*/0,
        nullptr, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, nullptr);
    check(handle != INVALID_HANDLE_VALUE);
    file.reset(handle);
    set(FileDispositionInfo, FILE_DISPOSITION_INFO{TRUE});
  }

  void reserve(uint64_t bytes) override {
    FILE_END_OF_FILE_INFO end{};
    end.EndOfFile.QuadPart = bytes;
    set(FileEndOfFileInfo, end);
  }

  size_t write(uint64_t offset, std::span<const std::byte> bytes) override {
    return transfer(WriteFile, offset, bytes);
  }

  size_t read(uint64_t offset, std::span<std::byte> bytes) override {
    return transfer(ReadFile, offset, bytes);
  }

  void keep() override {
    check(FlushFileBuffers(file.get()));
    set(FileDispositionInfo, FILE_DISPOSITION_INFO{FALSE});
    file.reset();
    std::error_code error;
    fs::rename(partial, destination, error);
    if (error) {
      DeleteFileW(partial.c_str());
      throw std::system_error(error);
    }
  }

private:
  void set(FILE_INFO_BY_HANDLE_CLASS kind, auto value) {
    check(SetFileInformationByHandle(file.get(), kind, &value, sizeof value));
  }

  size_t transfer(auto function, uint64_t offset, auto bytes) {
    OVERLAPPED place{};
    place.Offset = offset;
    place.OffsetHigh = offset >> 32;
    DWORD count = std::min<size_t>(bytes.size(), 1 << 30);
    check(function(file.get(), bytes.data(), count, &count, &place));
    return count;
  }

  fs::path destination, partial;
  std::unique_ptr<void, decltype(&CloseHandle)> file{nullptr, CloseHandle};
};

} // namespace

std::unique_ptr<Draft> Draft::create(const fs::path &destination) {
  return std::make_unique<WindowsDraft>(destination);
}

} // namespace llmc::support
