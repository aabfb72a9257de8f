// Validates a tokenizer's tables and searches them.

#include "runtime/text/Tables.h"

#include "runtime/text/Utf8.h"

#include <algorithm>
#include <bit>

namespace llmc::runtime::text {

std::string_view checkedText(const flatbuffers::String *string) {
  std::string_view text = flatbuffers::GetStringView(string);
  if (validPrefix(text) != text.size())
    failDamaged("a string is not UTF-8");
  return text;
}

static const format::Tokenizer *verify(std::span<const uint8_t> bytes) {
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE)
    failDamaged("it is too large");
  flatbuffers::Verifier verifier(bytes.data(), bytes.size());
  if (!format::VerifyTokenizerBuffer(verifier))
    failDamaged("it is not a valid flatbuffer");
  return format::GetTokenizer(bytes.data());
}

Tables::Tables(std::span<const uint8_t> bytes)
    : storage(bytes.begin(), bytes.end()), root(verify(storage)),
      spellings{elementsOf(root->spellings()->bytes()),
                elementsOf(root->spellings()->offsets())},
      outputs{elementsOf(root->outputs()->bytes()),
              elementsOf(root->outputs()->offsets())},
      special(elementsOf(root->special())), slots(elementsOf(root->slots())),
      mergeOffsets(elementsOf(root->merge_offsets())),
      merges(reinterpret_cast<const format::Merge *>(root->merges()->Data()),
             root->merges()->size()) {
  checkOffsets(spellings.offsets, spellings.bytes.size());
  checkOffsets(outputs.offsets, outputs.bytes.size());
  checkOffsets(mergeOffsets, merges.size());
  // A search ends only at an empty slot.
  if (!std::has_single_bit(slots.size()) ||
      std::ranges::find(slots, format::noToken) == slots.end())
    failDamaged("its hash table is malformed");
  if (root->byte_tokens() && root->byte_tokens()->size() != 256)
    failDamaged("it does not list 256 byte tokens");
  checkTokens();
}

void Tables::checkOffsets(std::span<const uint32_t> offsets, size_t end) const {
  if (offsets.size() != size() + 1 || !std::ranges::is_sorted(offsets) ||
      offsets.back() != end)
    failDamaged("a table's offsets do not fit it");
}

void Tables::checkTokens() const {
  auto check = [&](int32_t token) {
    if (static_cast<size_t>(token) >= size())
      failDamaged("token ", token, " does not exist");
  };
  auto checkOptional = [&](int32_t token) {
    if (token != format::noToken)
      check(token);
  };
  std::ranges::for_each(slots, checkOptional);
  std::ranges::for_each(merges, check, &format::Merge::result);
  std::ranges::for_each(elementsOf(root->byte_tokens()), checkOptional);
  checkOptional(root->unknown());
  std::ranges::for_each(elementsOf(root->leading_tokens()), check);
  std::ranges::for_each(elementsOf(root->trailing_tokens()), check);
  if (root->added_tokens())
    for (const format::AddedToken *added : *root->added_tokens())
      check(added->token());
}

int32_t Tables::findToken(std::string_view spelling) const {
  size_t slot = format::firstSlot(spelling, slots.size());
  while (slots[slot] != format::noToken && spellings[slots[slot]] != spelling)
    slot = (slot + 1) & (slots.size() - 1);
  return slots[slot];
}

const format::Merge *Tables::findMerge(int32_t left, int32_t right) const {
  const format::Merge *begin = merges.data() + mergeOffsets[left];
  const format::Merge *end = merges.data() + mergeOffsets[left + 1];
  const format::Merge *found =
      std::ranges::lower_bound(begin, end, right, {}, &format::Merge::right);
  return found != end && found->right() == right ? found : nullptr;
}

} // namespace llmc::runtime::text
