// Reads each of the ways in which transformers declares a special token.

#include "compiler/text/SpecialTokens.h"

#include <llvm/ADT/STLExtras.h>

namespace llmc::compiler::text {

/// `value` is the token's text, or an object that also holds its options.
static Json toToken(const Json &value, std::string_view key) {
  Json token = value.is_object() ? value : Json{{"content", value}};
  as<std::string_view>(field(token, "content"), key);
  token["special"] = true;
  return token;
}

void SpecialTokens::read(const Json &file) {
  // Flags such as `add_bos_token` end in the same way.
  for (const auto &[key, value] : file.items())
    if (llvm::is_contained(roles, key)
            ? !value.is_null()
            : key.ends_with("_token") &&
                  (value.is_string() || value.contains("content")))
      named[key] = toToken(value, key);

  auto readList = [&](std::string_view key) {
    for (const Json &value : list(file, key))
      unnamed.push_back(toToken(value, key));
  };
  constexpr std::string_view extraKey = "extra_special_tokens";
  if (const Json &extra = field(file, extraKey); extra.is_object())
    for (const auto &[key, value] : extra.items())
      named[key] = toToken(value, key);
  else
    readList(extraKey);
  // The older name of the list counts only in the absence of another list.
  if (unnamed.empty())
    readList("additional_special_tokens");
}

std::string_view SpecialTokens::getText(std::string_view name) const {
  auto found = named.find(name);
  return found == named.end()
             ? ""
             : require<std::string_view>(found->second, "content");
}

} // namespace llmc::compiler::text
