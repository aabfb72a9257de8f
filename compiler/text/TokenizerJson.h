// Imports a tokenizer.json, as its tokenizer_config.json amends it.

#pragma once

#include "compiler/text/JsonSteps.h"
#include "compiler/text/SpecialTokens.h"
#include "compiler/text/TokenizerBuilder.h"

namespace llmc::compiler::text {

/// Every function throws `Error`, naming any setting that it cannot honour.
class TokenizerJson {
public:
  explicit TokenizerJson(const Json &file);

  /// Applies a tokenizer_config.json, but for its special tokens.
  void amend(const Json &config);

  /// Applies an added_tokens.json, which maps each token to its id.
  void addNumberedTokens(const Json &file, const SpecialTokens &special);

  /// Comes after the other tokens, since new ones take the next free ids.
  void addSpecialTokens(const SpecialTokens &special);

  void setChatTemplate(std::string source) {
    builder.settings.chat_template = std::move(source);
  }

  /// The token that was named `eos_token`, or `noToken`.
  int32_t getEndToken() const { return findToken(builder.settings.eos_text); }

  /// One more than the highest id.
  int32_t size() const { return builder.size(); }

  std::vector<uint8_t> finish() { return builder.finish(); }

private:
  void readModel(const Json &model);
  void readAddedToken(const Json &token);
  void addUnlessPresent(const Json &token);
  void amendPrefixSpace(const Json &config);
  int32_t findToken(std::string_view text) const;

  TokenizerBuilder builder;
  Decoding decoding;
  /// Owned by `builder`.
  llvm::StringMap<format::AddedTokenT *> addedTokens;
  bool isPlainByteLevel;
};

} // namespace llmc::compiler::text
