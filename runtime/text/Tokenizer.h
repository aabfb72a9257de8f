// Turns text into tokens, in the stages that text.fbs describes.

#pragma once

#include "runtime/text/AddedTokens.h"

namespace llmc::runtime::text {

/// Both functions throw `Error`. Any number of threads may encode at once.
class Tokenizer {
public:
  explicit Tokenizer(std::span<const uint8_t> bytes);

  const Tables &getTables() const { return tables; }

  std::vector<int32_t> encode(std::string_view text, bool addSpecial,
                              bool parseSpecial) const;

private:
  AddedTokens collectAddedTokens(bool normalized) const;

  Tables tables;
  Steps normalizers, splitters;
  AddedTokens rawTokens, normalizedTokens;
};

} // namespace llmc::runtime::text
