// Scans, trims and normalizes UTF-8.

#include "runtime/text/Utf8.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <vector>

namespace llmc::runtime::text {

Sequence firstSequence(std::string_view bytes) {
  uint8_t lead = bytes.front();
  if (lead < 0x80)
    return {Sequence::Character, 1};
  if (lead < 0xc2 || lead > 0xf4)
    return {Sequence::Invalid, 1};

  // The second byte's range rules out overlong forms, surrogates and values
  // past U+10FFFF (the Unicode Standard, table 3-7).
  size_t size = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  for (size_t i = 1; i < size; ++i, low = 0x80, high = 0xbf) {
    if (i == bytes.size())
      return {Sequence::Unfinished, i};
    if (uint8_t byte = bytes[i]; byte < low || byte > high)
      return {Sequence::Invalid, i};
  }
  return {Sequence::Character, size};
}

size_t validPrefix(std::string_view bytes) {
  size_t size = 0;
  while (size < bytes.size()) {
    Sequence next = firstSequence(bytes.substr(size));
    if (next.kind != Sequence::Character)
      break;
    size += next.size;
  }
  return size;
}

static int32_t firstCodePoint(std::string_view text) {
  int32_t codePoint = 0;
  utf8proc_iterate(reinterpret_cast<const uint8_t *>(text.data()), text.size(),
                   &codePoint);
  return codePoint;
}

void appendCharacter(char32_t character, std::string &text) {
  std::array<uint8_t, 4> bytes{};
  text.append(reinterpret_cast<const char *>(bytes.data()),
              utf8proc_encode_char(character, bytes.data()));
}

/// Normalization form D.
static std::vector<int32_t> decompose(std::string_view text) {
  std::vector<int32_t> result;
  // The current run of marks by combining class. Equal ones keep their order.
  std::multimap<int, int32_t> marks;
  auto endRun = [&] {
    for (auto [combiningClass, mark] : marks)
      result.push_back(mark);
    marks.clear();
  };

  for (; !text.empty(); text.remove_prefix(firstCharacter(text).size())) {
    // No canonical decomposition is longer.
    std::array<int32_t, 4> parts{};
    size_t count =
        utf8proc_decompose_char(firstCodePoint(text), parts.data(),
                                parts.size(), UTF8PROC_DECOMPOSE, {});
    for (int32_t part : std::span(parts).first(count)) {
      if (int combiningClass = utf8proc_get_property(part)->combining_class) {
        marks.emplace(combiningClass, part);
        continue;
      }
      endRun();
      result.push_back(part);
    }
  }
  endRun();
  return result;
}

// utf8proc_map would do all of this, but it orders combining marks with a
// bubble sort, and a long run of them would take minutes.
void appendComposed(std::string_view text, std::string &result) {
  if (std::ranges::all_of(text, [](uint8_t byte) { return byte < 0x80; })) {
    result += text;
    return;
  }

  std::vector<int32_t> codePoints = decompose(text);
  codePoints.resize(utf8proc_normalize_utf32(
      codePoints.data(), codePoints.size(),
      static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE)));
  for (int32_t codePoint : codePoints)
    appendCharacter(codePoint, result);
}

static bool startsWithSpace(std::string_view text) {
  int32_t codePoint = firstCodePoint(text);
  utf8proc_category_t category = utf8proc_category(codePoint);
  return (codePoint >= '\t' && codePoint <= '\r') || codePoint == 0x85 ||
         category == UTF8PROC_CATEGORY_ZS || category == UTF8PROC_CATEGORY_ZL ||
         category == UTF8PROC_CATEGORY_ZP;
}

std::string_view trimLeft(std::string_view text) {
  while (!text.empty() && startsWithSpace(text))
    text.remove_prefix(firstCharacter(text).size());
  return text;
}

std::string_view trimRight(std::string_view text) {
  while (!text.empty()) {
    size_t last = text.size() - 1;
    while (isContinuation(text[last]))
      --last;
    if (!startsWithSpace(text.substr(last)))
      break;
    text = text.substr(0, last);
  }
  return text;
}

} // namespace llmc::runtime::text
