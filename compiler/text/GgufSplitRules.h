// The splitting rules that a GGUF file names but does not hold.

#pragma once

#include "compiler/text/Steps.h"

namespace llmc::compiler::text {

struct SplitRule {
  /// Values of `tokenizer.ggml.pre`.
  std::vector<std::string_view> names;
  /// Applied in turn; each match becomes a piece.
  std::vector<std::string_view> patterns;
  bool composes = false;
  bool wholeWords = false;
  /// Unless the file says otherwise.
  bool addsBos = false;
};

/// Throws `Error` for an unknown name.
const SplitRule &getSplitRule(std::string_view name);

} // namespace llmc::compiler::text
