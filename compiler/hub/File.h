// An open file of the cache. Failures throw
// `std::filesystem::filesystem_error`.

#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>

namespace llmc::compiler::hub {

class File {
public:
  /// Creates the file and its folder if need be. Writes go to the end.
  explicit File(std::filesystem::path name) : path(std::move(name)) {
    std::filesystem::create_directories(path.parent_path());
    descriptor =
        open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    check(descriptor);
  }
  File(const File &) = delete;
  ~File() { close(descriptor); }

  void append(std::string_view bytes) {
    while (!bytes.empty())
      bytes.remove_prefix(check(write(descriptor, bytes.data(), bytes.size())));
  }
  void clear() { check(ftruncate(descriptor, 0)); }

  /// Syncs first, so that a crash cannot leave less under the new name.
  void renameTo(const std::filesystem::path &target) {
    check(fsync(descriptor));
    std::filesystem::rename(path, target);
  }

  /// The lock of Python's filelock, held until the file is closed. A file
  /// system that has no locks counts as unlocked.
  bool tryLock() {
    return flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
  }
  void lock() { check(flock(descriptor, LOCK_EX)); }

private:
  ssize_t check(ssize_t result) const {
    if (result < 0)
      throw std::filesystem::filesystem_error("", path,
                                              {errno, std::generic_category()});
    return result;
  }

  std::filesystem::path path;
  int descriptor;
};

} // namespace llmc::compiler::hub
