// Joins tokens' bytes and holds back a character until it is complete.

#include "runtime/text/Decoder.h"

#include "runtime/text/Utf8.h"

namespace llmc::runtime::text {

static constexpr std::string_view replacementCharacter = "\uFFFD";

std::string Decoder::push(std::span<const int32_t> tokens) {
  std::string bytes = unfinished;
  for (int32_t token : tokens) {
    if (token < 0)
      fail(LLMC_INVALID_ARGUMENT, token, " is not a token");
    // Models pad their vocabularies, and may pick one of the spare rows.
    if (static_cast<size_t>(token) < tables.size() &&
        (showSpecial || !tables.isSpecial(token)))
      bytes += tables.getOutput(token);
  }

  std::string_view rest = bytes;
  if (atStart && tables->strip_first_space() && rest.starts_with(' '))
    rest.remove_prefix(1);

  std::string text;
  while (!rest.empty()) {
    Sequence next = firstSequence(rest);
    if (next.kind == Sequence::Unfinished)
      break;
    text += next.kind == Sequence::Invalid ? replacementCharacter
                                           : rest.substr(0, next.size);
    rest.remove_prefix(next.size);
  }
  unfinished = rest;
  atStart = atStart && bytes.empty();
  return text;
}

std::string Decoder::finish() {
  std::string text(unfinished.empty() ? "" : replacementCharacter);
  unfinished.clear();
  atStart = true;
  return text;
}

} // namespace llmc::runtime::text
