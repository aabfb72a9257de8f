// Reads the stages of a tokenizer.json that surround its model. Each function
// throws `Error`, naming any stage that it cannot honour.

#pragma once

#include "compiler/text/Fields.h"
#include "compiler/text/Steps.h"

namespace llmc::compiler::text {

void readNormalizer(const Json &normalizer, StepList &steps);
void readPreTokenizer(const Json &preTokenizer, StepList &steps);

/// Sets the leading and trailing tokens, which must be below `tokenCount`.
void readPostProcessor(const Json &processor, int32_t tokenCount,
                       format::TokenizerT &settings);

/// A decoder, reduced to what it does to each token alone.
struct Decoding {
  std::vector<std::pair<std::string, std::string>> replacements;
  bool byteFallback = false;
  bool byteLevel = false;
  /// Without a decoder, spaces separate the tokens.
  bool spaceBefore = false;
  bool stripFirstSpace = false;

  std::string apply(std::string_view spelling) const;
};

Decoding readDecoder(const Json &decoder);

} // namespace llmc::compiler::text
