// Reads the user's texts.

#pragma once

#include "support/OutputFile.h"
#include "tools/commands/Options.h"

namespace llmc::tools {

using support::OutputFile;

struct Text {
  std::string bytes;
  /// The file or flag that it came from, for messages.
  std::string source;
};

/// A UTF-8 file's text, less a byte order mark and the last LF or CRLF, which
/// editors add unasked. Other CRs stay, with a note: they are tokens.
Text readText(const std::string &path);

Text readPrompt(const PromptOptions &prompt);

} // namespace llmc::tools
