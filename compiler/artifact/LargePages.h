// Writes a file in small pieces, yet leaves it cached on large pages.

#pragma once

#include "compiler/artifact/OutputFile.h"

#include <mutex>
#include <vector>

namespace llmc::compiler {

/// A CPU decodes straight from the system's cache of the artifact, and faster
/// where that has pages of 2 MiB. Linux sizes a page by the first write to it,
/// so this writes each one whole, as zeros, just before its first piece.
class LargePages {
public:
  LargePages(const OutputFile &file, uint64_t size)
      : file(file), isWritten(size / pageBytes) {}

  /// Any number of threads may call at once.
  void write(uint64_t offset, llvm::ArrayRef<uint8_t> bytes) {
    for (uint64_t page = offset / pageBytes;
         page < isWritten.size() && page * pageBytes < offset + bytes.size();
         ++page)
      std::call_once(isWritten[page],
                     [&] { file.write(page * pageBytes, zeros); });
    file.write(offset, bytes);
  }

private:
  static constexpr uint64_t pageBytes = uint64_t{2} << 20;

  const OutputFile &file;
  std::vector<std::once_flag> isWritten;
  std::vector<uint8_t> zeros = std::vector<uint8_t>(pageBytes);
};

} // namespace llmc::compiler
