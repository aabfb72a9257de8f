// Reads the user's texts, and writes outputs whole or not at all.

#pragma once

#include "tools/commands/Options.h"

#include <filesystem>
#include <fstream>
#include <span>

namespace llmc::tools {

/// A UTF-8 file's text, less a byte order mark and the last line feed, which
/// editors add unasked. Carriage returns stay, with a note: they are tokens.
std::string readText(const std::string &path);

std::string readPrompt(const PromptOptions &prompt);

/// A file that appears under its name only at `commit`. An exception or an
/// interrupt before that leaves nothing behind. One may exist at a time.
class OutputFile {
public:
  /// Refuses a `path` that leads to `input`, or to anything but a plain file.
  OutputFile(const std::filesystem::path &path,
             const std::filesystem::path &input);
  ~OutputFile();

  void write(uint64_t offset, std::span<const std::byte> bytes);
  void commit();

private:
  void checkStream() const;

  std::filesystem::path destination;
  std::filesystem::path partial;
  std::ofstream stream;
};

} // namespace llmc::tools
