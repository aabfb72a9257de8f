// Byte-pair encoding of one word at a time.

#pragma once

#include "runtime/text/Tables.h"

#include <queue>

namespace llmc::runtime::text {

/// Keeps its buffers from word to word. A word of n bytes takes O(n log n).
class Merger {
public:
  explicit Merger(const Tables &tables) : tables(tables) {}

  /// Appends the tokens of `word`, which is valid UTF-8.
  void encode(std::string_view word, std::vector<int32_t> &tokens);

private:
  static constexpr uint32_t none = UINT32_MAX;

  /// A node of a list that is linked by index.
  struct Symbol {
    int32_t token;
    uint32_t previous, next;
    /// What it would merge into with the next symbol, and at which rank.
    int32_t merged = format::noToken;
    uint32_t rank = 0;
  };

  void addSymbol(int32_t token);
  bool addByteSymbols(std::string_view character);
  void addSymbols(std::string_view word);
  void proposeMerge(uint32_t index);
  void merge(uint32_t index);

  const Tables &tables;
  std::vector<Symbol> symbols;
  /// A rank in the high half and a symbol in the low. An entry is stale once
  /// that symbol has no merge of that rank.
  std::priority_queue<uint64_t, std::vector<uint64_t>, std::greater<>> queue;
};

} // namespace llmc::runtime::text
