// Turns the commands' names of files, which are UTF-8, into paths.

#pragma once

#include <filesystem>
#include <string>

namespace llmc::tools {

/// On Windows, a path made straight from a `std::string` garbles all but ASCII.
inline std::filesystem::path toPath(const std::string &name) {
  return std::u8string(name.begin(), name.end());
}

} // namespace llmc::tools
