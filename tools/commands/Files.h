// Reads the user's texts, and writes outputs whole or not at all.

#pragma once

#include "tools/commands/Options.h"

#include <filesystem>
#include <fstream>
#include <span>

namespace llmc::tools {

struct Text {
  std::string bytes;
  /// The file or flag that it came from, for messages.
  std::string source;
};

/// A UTF-8 file's text, less a byte order mark and the last LF or CRLF, which
/// editors add unasked. Other CRs stay, with a note: they are tokens.
Text readText(const std::string &path);

Text readPrompt(const PromptOptions &prompt);

/// A file that appears under its name only at `commit`. An exception or an
/// interrupt before that leaves nothing behind. One may exist at a time.
class OutputFile {
public:
  /// Replaces only a plain file that is empty or starts with `signature`.
  /// `kind` completes "it exists and is not ...".
  OutputFile(const std::filesystem::path &path, std::string_view signature,
             std::string_view kind);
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
