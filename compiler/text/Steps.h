// Makes the steps of text.fbs, and holds the rules that many tokenizers share.

#pragma once

#include "runtime/schema/TextFormat.h"

#include <memory>
#include <vector>

namespace llmc::compiler::text {

namespace format = schema::text;
using Step = std::unique_ptr<format::StepT>;
using StepList = std::vector<Step>;

/// SentencePiece's stand-in for a space.
inline constexpr std::string_view spaceMark = "\u2581";

/// GPT-2's rule for cutting text into words.
inline constexpr std::string_view byteLevelPattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+)"
    R"(|\s+(?!\S)|\s+)";

/// Where a prefix space goes: Metaspace's `prepend_scheme`.
enum class PrefixScheme { Never, First, Always };

/// Throws `Error`.
PrefixScheme parsePrefixScheme(std::string_view name);

Step makeStep(format::StepKind kind);
Step makeReplace(std::string_view pattern, std::string_view text);
Step makePrepend(std::string_view text, bool onlyFirst, bool unlessPresent);

/// `pattern` is in Oniguruma's dialect, as in a tokenizer.json. Throws `Error`
/// if the runtime's PCRE2 could not be made to match the same text.
Step makeSplit(std::string_view pattern,
               format::Matches matches = format::Matches::Isolate);

/// A pattern that matches just `text`.
std::string escapePattern(std::string_view text);

} // namespace llmc::compiler::text
