// A file that appears whole or not at all.

#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/Support/FileSystem.h>

#include <filesystem>

namespace llmc::compiler {

/// Bytes go to a file beside the destination, which is removed on an error or a
/// signal. Members throw `Error`.
class OutputFile {
public:
  /// Refuses to replace one of `inputs`, or anything but an artifact.
  OutputFile(const std::filesystem::path &path,
             llvm::ArrayRef<std::filesystem::path> inputs);
  ~OutputFile();

  /// Takes the disk space now, so that a full disk shows before the work.
  void reserve(uint64_t bytes);

  /// Any number of threads may call these at once.
  void write(uint64_t offset, llvm::ArrayRef<uint8_t> bytes) const;
  void read(uint64_t offset, llvm::MutableArrayRef<uint8_t> bytes) const;

  /// Syncs the file and renames it into place.
  void commit();

private:
  [[noreturn]] void failWith(const std::string &cause) const;

  std::string name;
  std::filesystem::path destination;
  std::optional<llvm::sys::fs::TempFile> file;
};

} // namespace llmc::compiler
