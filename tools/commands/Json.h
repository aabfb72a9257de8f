// JSON for the commands' results.

#pragma once

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace llmc::tools {

using Json = nlohmann::ordered_json;

/// A name that is not valid UTF-8 is printed with U+FFFD.
inline void printJson(const Json &value) {
  fmt::print("{}\n", value.dump(2, ' ', false, Json::error_handler_t::replace));
}

} // namespace llmc::tools
