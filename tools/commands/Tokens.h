// Token ids as the command line spells them.

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace llmc::tools {

using Tokens = std::vector<int32_t>;

/// Reads "1,2,3", or the JSON array that `tokenize` prints. Needs one id.
std::optional<Tokens> parseTokens(std::string_view text);

} // namespace llmc::tools
