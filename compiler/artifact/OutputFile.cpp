// Writes beside the destination, then renames.

#include "compiler/artifact/OutputFile.h"

#include "compiler/support/Error.h"
#include "runtime/schema/Format.h"

#include <llvm/Support/Signals.h>

#include <cstring>
#include <fcntl.h>
#include <fstream>
#include <unistd.h>

using namespace llmc::compiler;
namespace fs = std::filesystem;

static bool isArtifact(const fs::path &path) {
  std::array<char, llmc::schema::magic.size()> start{};
  if (fs::is_regular_file(path))
    std::ifstream(path, std::ios::binary).read(start.data(), start.size());
  return start == llmc::schema::magic;
}

OutputFile::OutputFile(const fs::path &path, Kind kind,
                       llvm::ArrayRef<fs::path> inputs)
    : name(path) {
  try {
    // A link stays, and the file that it names is replaced.
    destination = fs::is_regular_file(path) ? fs::canonical(path) : path;
    checkDestination(kind, inputs);
  } catch (const fs::filesystem_error &error) {
    failWith(error.code().message());
  }
  partial = fmt::format("{}.{}.partial", destination, getpid());
  descriptor =
      open(partial.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0)
    failWith(errno == ENOENT ? "its folder does not exist"
                             : std::strerror(errno));
  llvm::sys::RemoveFileOnSignal(partial);
}

OutputFile::~OutputFile() {
  close(descriptor);
  // After a commit there is none.
  unlink(partial.c_str());
  llvm::sys::DontRemoveFileOnSignal(partial);
}

void OutputFile::checkDestination(Kind kind,
                                  llvm::ArrayRef<fs::path> inputs) const {
  if (!fs::exists(destination))
    return;
  if (fs::is_directory(destination))
    fail("{} is a folder; name a file with -o", name);
  for (const fs::path &input : inputs)
    if (fs::is_regular_file(destination) && fs::equivalent(destination, input))
      fail("{} is an input of this compile; name another output with -o", name);
  if (kind == Kind::Text)
    fail("{} exists, and --emit replaces no file; name another with -o, or "
         "leave -o out and redirect the output",
         name);
  if (!isArtifact(destination))
    fail("{} exists and is not an llmc artifact, so it is not replaced; name "
         "another output with -o",
         name);
}

void OutputFile::failWith(const std::string &cause) const {
  fail("cannot write {}: {}", name, cause);
}

void OutputFile::reserve(uint64_t bytes) {
  if (int error = posix_fallocate(descriptor, 0, bytes))
    failWith(fmt::format("{}; it needs {} MB", std::strerror(error),
                         bytes / 1'000'000 + 1));
}

void OutputFile::write(uint64_t offset, llvm::ArrayRef<uint8_t> bytes) const {
  while (!bytes.empty()) {
    ssize_t count = pwrite(descriptor, bytes.data(), bytes.size(), offset);
    if (count < 0)
      failWith(std::strerror(errno));
    offset += count;
    bytes = bytes.drop_front(count);
  }
}

void OutputFile::read(uint64_t offset,
                      llvm::MutableArrayRef<uint8_t> bytes) const {
  if (pread(descriptor, bytes.data(), bytes.size(), offset) !=
      std::ssize(bytes))
    failWith("what was written does not read back");
}

void OutputFile::commit() {
  if (fsync(descriptor) != 0 ||
      std::rename(partial.c_str(), destination.c_str()) != 0)
    failWith(std::strerror(errno));
}
