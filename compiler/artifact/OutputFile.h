// What a compile may write over.

#pragma once

#include "support/OutputFile.h"

#include <llvm/ADT/ArrayRef.h>

namespace llmc::compiler {

class OutputFile : public support::OutputFile {
public:
  /// An artifact may replace another. Text replaces nothing, since there is no
  /// telling an earlier output from a file that someone has edited.
  enum class Kind { Artifact, Text };

  /// Refuses to replace one of `inputs`, or what `kind` may not.
  OutputFile(const std::filesystem::path &path, Kind kind,
             llvm::ArrayRef<std::filesystem::path> inputs);

  // The same as the base's, for LLVM's bytes.
  void write(uint64_t offset, llvm::ArrayRef<uint8_t> bytes) const {
    support::OutputFile::write(offset, std::as_bytes(std::span(bytes)));
  }
  void read(uint64_t offset, llvm::MutableArrayRef<uint8_t> bytes) const {
    support::OutputFile::read(offset, std::as_writable_bytes(std::span(bytes)));
  }
};

} // namespace llmc::compiler
