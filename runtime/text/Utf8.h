// The few things that tokenizing needs to know about Unicode.

#pragma once

#include <string>
#include <string_view>

namespace llmc::runtime::text {

inline bool isContinuation(char byte) { return (byte & 0xc0) == 0x80; }

/// How a string of bytes begins.
struct Sequence {
  enum { Character, Unfinished, Invalid } kind;
  /// For `Invalid`, the bytes that one U+FFFD replaces: Unicode's "maximal
  /// subpart".
  size_t size;
};

/// `bytes` is not empty.
Sequence firstSequence(std::string_view bytes);

/// The length of the longest prefix of `bytes` that is valid UTF-8.
size_t validPrefix(std::string_view bytes);

// The rest take valid UTF-8.

/// Empty if `text` is.
inline std::string_view firstCharacter(std::string_view text) {
  size_t size = 1;
  while (size < text.size() && isContinuation(text[size]))
    ++size;
  return text.substr(0, size);
}

void appendCharacter(char32_t character, std::string &text);

/// Appends normalization form C of `text` to `result`.
void appendComposed(std::string_view text, std::string &result);

/// Drop characters that have the property White_Space.
std::string_view trimLeft(std::string_view text);
std::string_view trimRight(std::string_view text);

} // namespace llmc::runtime::text
