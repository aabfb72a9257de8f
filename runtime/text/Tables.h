// A checked copy of a text.fbs flatbuffer, and look-ups in its tables.

#pragma once

#include "runtime/core/Error.h"
#include "runtime/schema/TextFormat.h"

#include <span>
#include <string_view>
#include <vector>

namespace llmc::runtime::text {

namespace format = schema::text;

template <typename... Parts>
[[noreturn]] void failDamaged(const Parts &...parts) {
  fail(LLMC_BAD_ARTIFACT, "the artifact's tokenizer is damaged (", parts...,
       "); compile the model again");
}

/// An absent field is empty.
template <typename T>
std::span<const T> elementsOf(const flatbuffers::Vector<T> *vector) {
  return vector ? std::span(vector->data(), vector->size())
                : std::span<const T>();
}

/// Throws `Error` unless `string` is UTF-8. An absent field is empty.
std::string_view checkedText(const flatbuffers::String *string);

class Tables {
public:
  /// Throws `Error` unless every look-up is safe and gives a real token.
  explicit Tables(std::span<const uint8_t> bytes);
  Tables(const Tables &) = delete;

  const format::Tokenizer *operator->() const { return root; }

  size_t size() const { return special.size(); }
  bool isSpecial(int32_t token) const { return special[token]; }
  std::string_view getOutput(int32_t token) const { return outputs[token]; }

  /// The token with this spelling, or `noToken`.
  int32_t findToken(std::string_view spelling) const;

  /// Null if the two tokens do not merge.
  const format::Merge *findMerge(int32_t left, int32_t right) const;

private:
  struct Strings {
    std::span<const uint8_t> bytes;
    std::span<const uint32_t> offsets;

    std::string_view operator[](size_t index) const {
      return {reinterpret_cast<const char *>(bytes.data()) + offsets[index],
              offsets[index + 1] - offsets[index]};
    }
  };

  void checkOffsets(std::span<const uint32_t> offsets, size_t end) const;
  void checkTokens() const;

  std::vector<uint8_t> storage;
  const format::Tokenizer *root;
  Strings spellings, outputs;
  std::span<const uint8_t> special;
  std::span<const int32_t> slots;
  std::span<const uint32_t> mergeOffsets;
  std::span<const format::Merge> merges;
};

} // namespace llmc::runtime::text
