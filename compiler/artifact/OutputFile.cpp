// Writes beside the destination, then renames.

#include "compiler/artifact/OutputFile.h"

#include "compiler/support/Error.h"
#include "runtime/schema/Format.h"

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

OutputFile::OutputFile(const fs::path &path, llvm::ArrayRef<fs::path> inputs)
    : name(path), destination(fs::weakly_canonical(fs::absolute(path))) {
  if (fs::exists(destination)) {
    for (const fs::path &input : inputs)
      if (fs::equivalent(destination, input))
        fail("{} is an input of this compile; name another output with -o",
             name);
    if (!isArtifact(destination))
      fail("{} exists and is not an llmc artifact, so it is not replaced; "
           "remove it, or name another output with -o",
           name);
  }
  if (!fs::is_directory(destination.parent_path()))
    failWith("its folder does not exist");
  auto created = llvm::sys::fs::TempFile::create(
      (destination.parent_path() / ".llmc-%%%%%%%%.part").string());
  if (!created)
    failWith(llvm::toString(created.takeError()));
  file = std::move(*created);
}

OutputFile::~OutputFile() {
  if (file)
    llvm::consumeError(file->discard());
}

void OutputFile::failWith(const std::string &cause) const {
  fail("cannot write {}: {}", name, cause);
}

void OutputFile::reserve(uint64_t bytes) {
  if (int error = posix_fallocate(file->FD, 0, bytes))
    failWith(fmt::format("{}; it needs {} MB", std::strerror(error),
                         bytes / 1'000'000 + 1));
}

void OutputFile::write(uint64_t offset, llvm::ArrayRef<uint8_t> bytes) const {
  while (!bytes.empty()) {
    ssize_t count = pwrite(file->FD, bytes.data(), bytes.size(), offset);
    if (count < 0)
      failWith(std::strerror(errno));
    offset += count;
    bytes = bytes.drop_front(count);
  }
}

void OutputFile::read(uint64_t offset,
                      llvm::MutableArrayRef<uint8_t> bytes) const {
  if (pread(file->FD, bytes.data(), bytes.size(), offset) != std::ssize(bytes))
    failWith("what was written does not read back");
}

void OutputFile::commit() {
  if (fsync(file->FD) != 0)
    failWith(std::strerror(errno));
  llvm::Error error = file->keep(destination.string());
  file.reset();
  if (error)
    failWith(llvm::toString(std::move(error)));
}
