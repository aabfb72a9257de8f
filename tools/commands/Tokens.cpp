// Token ids as the command line spells them, and `llmc tokenize`.

#include "tools/commands/Files.h"
#include "tools/commands/Json.h"
#include "tools/commands/Model.h"

namespace llmc::tools {

std::optional<Tokens> parseTokens(std::string_view text) {
  Json list = Json::parse(text.starts_with('[') ? std::string(text)
                                                : fmt::format("[{}]", text),
                          nullptr, /*allow_exceptions=*/false);
  if (!list.is_array() || list.empty())
    return std::nullopt;
  for (const Json &id : list)
    if (!id.is_number_unsigned() || id.get<uint64_t>() > INT32_MAX)
      return std::nullopt;
  return list.get<Tokens>();
}

void tokenize(const TokenizeOptions &options) {
  Tokenizer tokenizer{Artifact(options.file)};
  Tokens tokens =
      tokenizer.encode(readPrompt(options.prompt), options.prompt.literal);
  fmt::print("[{}]\n", fmt::join(tokens, ", "));
}

} // namespace llmc::tools
