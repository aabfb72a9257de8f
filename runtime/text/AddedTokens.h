// Finds the tokens that stand for fixed pieces of text.

#pragma once

#include "runtime/text/Steps.h"

#include <bitset>

namespace llmc::runtime::text {

class AddedTokens {
public:
  struct Entry {
    /// Not empty.
    std::string text;
    const format::AddedToken *stored;
    bool special;
  };

  AddedTokens() = default;
  explicit AddedTokens(std::vector<Entry> list);

  /// Appends the added tokens in `piece` to `tokens`, and between them passes
  /// the other text to `consume`.
  void split(Piece piece, bool parseSpecial, std::vector<int32_t> &tokens,
             const Steps::Consumer &consume) const;

private:
  /// The longest entry that `text` starts with, or null.
  const Entry *findLongest(std::string_view text) const;

  /// Sorted by text.
  std::vector<Entry> entries;
  std::bitset<256> firstBytes;
};

} // namespace llmc::runtime::text
