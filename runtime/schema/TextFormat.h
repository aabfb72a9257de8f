// What the writer and the reader of a tokenizer agree on, beside text.fbs.

#pragma once

#include "runtime/schema/text_generated.h"

#include <array>
#include <cstdint>
#include <string_view>

namespace llmc::schema::text {

inline constexpr int32_t noToken = -1;
/// The most steps in either list of a tokenizer.
inline constexpr size_t maxSteps = 64;

/// Where the search for `spelling` starts, in a table whose size is a power of
/// two. The hash is 64-bit FNV-1a, folded.
constexpr size_t firstSlot(std::string_view spelling, size_t slots) {
  uint64_t hash = 0xcbf29ce484222325;
  for (uint8_t byte : spelling)
    hash = (hash ^ byte) * 0x100000001b3;
  return (hash ^ (hash >> 32)) & (slots - 1);
}

/// The character that stands for each byte in a byte-level vocabulary: itself
/// if it is visible in Latin-1, else the next free one from U+0100.
inline constexpr std::array<char32_t, 256> byteCharacters = [] {
  std::array<char32_t, 256> characters{};
  char32_t next = 0x100;
  for (char32_t byte = 0; byte < characters.size(); ++byte) {
    bool visible = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
    characters[byte] = visible ? byte : next++;
  }
  return characters;
}();

} // namespace llmc::schema::text
