// Cuts text at its added tokens.

#include "runtime/text/AddedTokens.h"

#include "runtime/text/Utf8.h"

#include <algorithm>

namespace llmc::runtime::text {

AddedTokens::AddedTokens(std::vector<Entry> list) : entries(std::move(list)) {
  std::ranges::sort(entries, {}, [](const Entry &entry) {
    return std::pair(std::string_view(entry.text), entry.stored->token());
  });
  for (const Entry &entry : entries)
    firstBytes.set(static_cast<uint8_t>(entry.text.front()));
}

// The sorted list serves as a trie: the entries that share `depth` bytes with
// `text` are a range of it, and the shortest of them comes first.
const AddedTokens::Entry *
AddedTokens::findLongest(std::string_view text) const {
  if (!firstBytes[static_cast<uint8_t>(text.front())])
    return nullptr;
  const Entry *longest = nullptr;
  std::span<const Entry> range = entries;
  for (size_t depth = 0; depth < text.size() && !range.empty(); ++depth) {
    auto byteOf = [&](const Entry &entry) {
      return std::string_view(entry.text).substr(depth, 1);
    };
    std::string_view byte = text.substr(depth, 1);
    range = {std::ranges::lower_bound(range, byte, {}, byteOf),
             std::ranges::upper_bound(range, byte, {}, byteOf)};
    if (!range.empty() && range.front().text.size() == depth + 1)
      longest = &range.front();
  }
  return longest;
}

void AddedTokens::split(Piece piece, bool parseSpecial,
                        std::vector<int32_t> &tokens,
                        const Steps::Consumer &consume) const {
  std::string_view rest = piece.text;
  for (size_t at = 0; at < rest.size();) {
    const Entry *entry = findLongest(rest.substr(at));
    if (!entry || (entry->special && !parseSpecial)) {
      at += entry ? entry->text.size() : 1;
      continue;
    }

    std::string_view before = rest.substr(0, at);
    consume({entry->stored->strip_left() ? trimRight(before) : before,
             piece.first});
    tokens.push_back(entry->stored->token());
    rest.remove_prefix(at + entry->text.size());
    if (entry->stored->strip_right())
      rest = trimLeft(rest);
    piece.first = false;
    at = 0;
  }
  consume({rest, piece.first});
}

} // namespace llmc::runtime::text
