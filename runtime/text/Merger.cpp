// Merges a word's characters into tokens, lowest rank first.

#include "runtime/text/Merger.h"

#include "runtime/text/Utf8.h"

#include <algorithm>

namespace llmc::runtime::text {

using format::noToken;

void Merger::addSymbol(int32_t token) {
  uint32_t index = symbols.size();
  symbols.push_back({token, index == 0 ? none : index - 1, index + 1});
}

bool Merger::addByteSymbols(std::string_view character) {
  std::span<const int32_t> byteTokens = elementsOf(tables->byte_tokens());
  auto isMissing = [&](uint8_t byte) { return byteTokens[byte] == noToken; };
  if (byteTokens.empty() || std::ranges::any_of(character, isMissing))
    return false;
  for (uint8_t byte : character)
    addSymbol(byteTokens[byte]);
  return true;
}

void Merger::addSymbols(std::string_view word) {
  bool afterUnknown = false;
  while (!word.empty()) {
    std::string_view character = firstCharacter(word);
    word.remove_prefix(character.size());

    int32_t token = tables.findToken(character);
    bool unknown = token == noToken && !addByteSymbols(character);
    if (unknown && !(afterUnknown && tables->fuse_unknown()))
      token = tables->unknown();
    if (token != noToken)
      addSymbol(token);
    afterUnknown = unknown;
  }
}

void Merger::proposeMerge(uint32_t index) {
  Symbol &symbol = symbols[index];
  symbol.merged = noToken;
  if (symbol.next == none)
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
  if (symbol.next != none)
    symbols[symbol.next].previous = index;

  proposeMerge(index);
  if (symbol.previous != none)
    proposeMerge(symbol.previous);
}

void Merger::encode(std::string_view word, std::vector<int32_t> &tokens) {
  if (tables->whole_words())
    if (int32_t token = tables.findToken(word); token != noToken) {
      tokens.push_back(token);
      return;
    }

  symbols.clear();
  addSymbols(word);
  if (symbols.empty())
    return;
  symbols.back().next = none;

  for (uint32_t index = 0; index < symbols.size(); ++index)
    proposeMerge(index);
  while (!queue.empty()) {
    uint32_t rank = queue.top() >> 32;
    uint32_t index = queue.top();
    queue.pop();
    if (symbols[index].merged != noToken && symbols[index].rank == rank)
      merge(index);
  }

  for (uint32_t index = 0; index != none; index = symbols[index].next)
    tokens.push_back(symbols[index].token);
}

} // namespace llmc::runtime::text
