// Gathers the special tokens that a tokenizer's config files declare.

#pragma once

#include "compiler/text/Fields.h"

#include <map>

namespace llmc::compiler::text {

/// Each token is an entry like those of tokenizer.json's `added_tokens`.
struct SpecialTokens {
  /// The keys that transformers knows, in the order that it numbers new tokens.
  static constexpr std::string_view roles[] = {
      "bos_token", "eos_token", "unk_token", "sep_token",
      "pad_token", "cls_token", "mask_token"};

  /// Reads tokenizer_config.json, and then special_tokens_map.json, whose names
  /// replace the config's. Throws `Error`.
  void read(const Json &file);

  /// Empty if no token has this name.
  std::string_view getText(std::string_view name) const;

  /// By role, or by a name of the model's own such as `image_token`.
  std::map<std::string, Json, std::less<>> named;
  std::vector<Json> unnamed;
};

} // namespace llmc::compiler::text
