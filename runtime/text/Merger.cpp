// Merges a word's characters into tokens, lowest rank first.

#include "runtime/text/Merger.h"

#include "runtime/text/Utf8.h"

#include <algorithm>

namespace llmc::runtime::text {

using format::noToken;

bool Merger::addBytes(std::string_view character) {
  std::span<const int32_t> byteTokens = elementsOf(tables->byte_tokens());
  auto isMissing = [&](uint8_t byte) { return byteTokens[byte] == noToken; };
  if (byteTokens.empty() || std::ranges::any_of(character, isMissing))
    return false;
  for (uint8_t byte : character)
    letters.push_back(byteTokens[byte]);
  return true;
}

void Merger::spell(std::string_view word) {
  letters.clear();
  bool afterUnknown = false;
  while (!word.empty()) {
    std::string_view character = firstCharacter(word);
    word.remove_prefix(character.size());

    int32_t token = tables.findToken(character);
    bool unknown = token == noToken && !addBytes(character);
    if (unknown && !(afterUnknown && tables->fuse_unknown()))
      token = tables->unknown();
    if (token != noToken)
      letters.push_back(token);
    afterUnknown = unknown;
  }
}

void Merger::proposeMerge(uint32_t index) {
  Symbol &symbol = symbols[index];
  symbol.merged = noToken;
  if (symbol.next == symbols.size())
    return;
  if (const format::Merge *merge =
          tables.findMerge(symbol.token, symbols[symbol.next].token)) {
    symbol.merged = merge->result();
    symbol.rank = merge->rank();
    queue.push(uint64_t{symbol.rank} << 32 | index);
  }
}

void Merger::merge(uint32_t index) {
  Symbol &symbol = symbols[index];
  Symbol &absorbed = symbols[symbol.next];
  absorbed.merged = noToken;
  symbol.token = symbol.merged;
  symbol.next = absorbed.next;
  if (symbol.next != symbols.size())
    symbols[symbol.next].previous = index;

  proposeMerge(index);
  if (symbol.previous != none)
    proposeMerge(symbol.previous);
}

void Merger::mergeLetters(uint32_t begin, uint32_t end) {
  symbols.resize(end - begin);
  for (uint32_t index = 0; index < symbols.size(); ++index)
    symbols[index] = {letters[begin + index], index == 0 ? none : index - 1,
                      index + 1};
  for (uint32_t index = 0; index < symbols.size(); ++index)
    proposeMerge(index);
  while (!queue.empty()) {
    uint32_t rank = queue.top() >> 32;
    uint32_t index = queue.top();
    queue.pop();
    if (symbols[index].merged != noToken && symbols[index].rank == rank)
      merge(index);
  }
}

Merger::Span Merger::getSpan(uint32_t begin, uint32_t index) const {
  return {symbols[index].token, begin + index, begin + symbols[index].next};
}

// Tokens are a word's encoding exactly if each two neighbours are the encoding
// of their own letters: the first merge to cross a boundary in the word would
// cross it in that pair too. So two encodings that overlap in one whole token
// join into a third. Each window starts with an *anchor*, a token from some way
// before the end of the last, and is good if it finds that token again.
void Merger::encode(std::string_view word, std::vector<int32_t> &tokens) {
  if (tables->whole_words())
    if (int32_t token = tables.findToken(word); token != noToken) {
      tokens.push_back(token);
      return;
    }

  spell(word);
  spans.clear();
  for (uint64_t done = 0, window = 256; done < letters.size();) {
    while (!spans.empty() && spans.back().end + window / 16 > done)
      spans.pop_back();
    uint32_t begin = spans.empty() ? 0 : spans.back().begin;
    uint32_t end = std::min<uint64_t>(done + std::max(window, done - begin),
                                      letters.size());
    mergeLetters(begin, end);
    if (!spans.empty() && spans.back() != getSpan(begin, 0)) {
      window *= 2;
      continue;
    }
    for (uint32_t index = spans.empty() ? 0 : symbols[0].next;
         index != symbols.size(); index = symbols[index].next)
      spans.push_back(getSpan(begin, index));
    done = end;
  }
  for (const Span &span : spans)
    tokens.push_back(span.token);
}

} // namespace llmc::runtime::text
