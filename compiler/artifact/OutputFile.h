// A file that appears whole or not at all.

#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <filesystem>

namespace llmc::compiler {

/// Bytes go to a file beside the destination, which is removed on an error or a
/// signal. Members throw `Error`.
class OutputFile {
public:
  /// An artifact may replace another. Text replaces nothing, since there is no
  /// telling an earlier output from a file that someone has edited.
  enum class Kind { Artifact, Text };

  /// Refuses to replace one of `inputs`, or what `kind` may not.
  OutputFile(const std::filesystem::path &path, Kind kind,
             llvm::ArrayRef<std::filesystem::path> inputs);
  OutputFile(const OutputFile &) = delete;
  ~OutputFile();

  /// Takes the disk space now, so that a full disk shows before the work.
  void reserve(uint64_t bytes);

  /// Any number of threads may call these at once.
  void write(uint64_t offset, llvm::ArrayRef<uint8_t> bytes) const;
  void read(uint64_t offset, llvm::MutableArrayRef<uint8_t> bytes) const;

  /// Syncs the file and renames it into place.
  void commit();

  const std::string &getName() const { return name; }

private:
  void checkDestination(Kind kind,
                        llvm::ArrayRef<std::filesystem::path> inputs) const;
  [[noreturn]] void failWith(const std::string &cause) const;

  std::string name, destination, partial;
  int descriptor = -1;
};

} // namespace llmc::compiler
