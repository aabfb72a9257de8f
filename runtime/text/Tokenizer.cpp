// Chains added tokens, normalizers, splitters and merges.

#include "runtime/text/Tokenizer.h"

#include "runtime/text/Merger.h"
#include "runtime/text/Utf8.h"

namespace llmc::runtime::text {

/// Keeps a word's symbols countable in 32 bits, though a space may triple.
static constexpr size_t maxTextBytes = size_t{1} << 30;

Tokenizer::Tokenizer(std::span<const uint8_t> bytes)
    : tables(bytes), normalizers(tables->normalizers()),
      splitters(tables->splitters()), rawTokens(collectAddedTokens(false)),
      normalizedTokens(collectAddedTokens(true)) {}

AddedTokens Tokenizer::collectAddedTokens(bool normalized) const {
  if (!tables->added_tokens())
    return {};
  Regex::Scratch scratch;
  std::vector<AddedTokens::Entry> entries;
  for (const format::AddedToken *added : *tables->added_tokens()) {
    if (added->normalized() != normalized)
      continue;
    auto add = [&](Piece piece) {
      entries.push_back(
          {std::string(piece.text), added, tables.isSpecial(added->token())});
    };
    Piece piece{checkedText(added->text()), true};
    if (piece.text.empty())
      failDamaged("an added token is empty");
    if (normalized)
      normalizers.run(piece, scratch, add);
    else
      add(piece);
  }
  return AddedTokens(std::move(entries));
}

std::vector<int32_t> Tokenizer::encode(std::string_view text, bool addSpecial,
                                       bool parseSpecial) const {
  if (text.size() >= maxTextBytes)
    fail(LLMC_INVALID_ARGUMENT,
         "the text is 1 GiB or longer; tokenize it in parts");
  if (size_t valid = validPrefix(text); valid != text.size())
    fail(LLMC_INVALID_ARGUMENT, "the text is not UTF-8 (see byte ", valid,
         "); convert it to UTF-8");

  std::vector<int32_t> tokens;
  auto addAround = [&](const flatbuffers::Vector<int32_t> *list) {
    if (addSpecial && list)
      tokens.insert(tokens.end(), list->begin(), list->end());
  };

  // The stages, last first.
  Merger merger(tables);
  Regex::Scratch scratch;
  Steps::Consumer merge = [&](Piece word) { merger.encode(word.text, tokens); };
  Steps::Consumer split = [&](Piece piece) {
    splitters.run(piece, scratch, merge);
  };
  Steps::Consumer findNormalized = [&](Piece piece) {
    normalizedTokens.split(piece, parseSpecial, tokens, split);
  };
  Steps::Consumer normalize = [&](Piece piece) {
    normalizers.run(piece, scratch, findNormalized);
  };

  addAround(tables->leading_tokens());
  rawTokens.split({text, true}, parseSpecial, tokens, normalize);
  addAround(tables->trailing_tokens());
  return tokens;
}

} // namespace llmc::runtime::text
