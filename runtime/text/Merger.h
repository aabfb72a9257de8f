// Byte-pair encoding of one word at a time.

#pragma once

#include "runtime/text/Tables.h"

#include <queue>

namespace llmc::runtime::text {

/// Keeps its buffers from word to word. A long word is merged a window at a
/// time, so that its time is linear unless its tokens depend on text far ahead.
/// The worst case is O(n log n).
class Merger {
public:
  explicit Merger(const Tables &tables) : tables(tables) {}

  /// Appends the tokens of `word`, which is valid UTF-8.
  void encode(std::string_view word, std::vector<int32_t> &tokens);

private:
  static constexpr uint32_t none = UINT32_MAX;

  /// A node of a list that is linked by index. The last links to the end.
  struct Symbol {
    int32_t token;
    uint32_t previous, next;
    /// What it would merge into with the next symbol, and at which rank.
    int32_t merged = format::noToken;
    uint32_t rank = 0;
  };

  /// A token, and the letters that it was merged from.
  struct Span {
    int32_t token;
    uint32_t begin, end;
    bool operator==(const Span &) const = default;
  };

  bool addBytes(std::string_view character);
  void spell(std::string_view word);
  /// Leaves in `symbols` what those letters would give as a word of their own.
  void mergeLetters(uint32_t begin, uint32_t end);
  /// The symbol at `index`, after merging from the letter `begin`.
  Span getSpan(uint32_t begin, uint32_t index) const;
  void proposeMerge(uint32_t index);
  void merge(uint32_t index);

  const Tables &tables;
  /// The word's tokens before any merge.
  std::vector<int32_t> letters;
  std::vector<Span> spans;
  std::vector<Symbol> symbols;
  /// A rank in the high half and a symbol in the low. An entry is stale once
  /// that symbol has no merge of that rank.
  std::priority_queue<uint64_t, std::vector<uint64_t>, std::greater<>> queue;
};

} // namespace llmc::runtime::text
