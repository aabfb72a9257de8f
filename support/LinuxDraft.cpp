// A draft on Linux: a file with no name, where the file system has such.

#include "support/Draft.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <random>

namespace llmc::support {
namespace {

namespace fs = std::filesystem;

ssize_t check(ssize_t result) {
  if (result < 0)
    throw std::system_error(errno, std::generic_category());
  return result;
}

/// The latest draft that had to have a name.
std::atomic<const char *> namedDraft = nullptr;

extern "C" void removeNamedDraft(int signal) {
  if (const char *path = namedDraft)
    unlink(path);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

class LinuxDraft final : public Draft {
public:
  explicit LinuxDraft(const fs::path &destination)
      : destination(destination),
        partial(
            destination.parent_path() /
            ("llmc-" + std::to_string(std::random_device()()) + ".partial")) {
    // Naming it in the end takes /proc.
    if (access(descriptors, X_OK) == 0)
      descriptor = open(destination.parent_path().c_str(),
                        O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    if (descriptor >= 0)
      return;

    // As on NFS and FAT. Only SIGKILL or a crash leaves this one behind.
    descriptor = check(
        open(partial.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666));
    isNamed = true;
    namedDraft = partial.c_str();
    for (int signal : {SIGHUP, SIGINT, SIGPIPE, SIGTERM})
      if (std::signal(signal, removeNamedDraft) == SIG_IGN)
        std::signal(signal, SIG_IGN);
  }

  ~LinuxDraft() override {
    close(descriptor);
    if (isNamed)
      unlink(partial.c_str());
    namedDraft = nullptr;
  }

  void reserve(uint64_t bytes) override {
    if (int error = posix_fallocate(descriptor, 0, bytes))
      throw std::system_error(error, std::generic_category());
  }

  size_t write(uint64_t offset, std::span<const std::byte> bytes) override {
    return check(pwrite(descriptor, bytes.data(), bytes.size(), offset));
  }

  size_t read(uint64_t offset, std::span<std::byte> bytes) override {
    return check(pread(descriptor, bytes.data(), bytes.size(), offset));
  }

  void keep() override {
    // A private file stays private. FAT has no modes, and may refuse.
    if (struct stat former = {}; stat(destination.c_str(), &former) == 0)
      fchmod(descriptor, former.st_mode & ACCESSPERMS);
    check(fsync(descriptor));
    // A link cannot replace a file, so the draft has a name for a moment.
    if (!isNamed)
      check(linkat(AT_FDCWD, (descriptors + std::to_string(descriptor)).c_str(),
                   AT_FDCWD, partial.c_str(), AT_SYMLINK_FOLLOW));
    isNamed = true;
    fs::rename(partial, destination);
  }

private:
  static constexpr const char *descriptors = "/proc/self/fd/";

  fs::path destination, partial;
  int descriptor = -1;
  bool isNamed = false;
};

} // namespace

std::unique_ptr<Draft> Draft::create(const fs::path &destination) {
  return std::make_unique<LinuxDraft>(destination);
}

} // namespace llmc::support
