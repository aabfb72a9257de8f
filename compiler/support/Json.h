// Reads the JSON and text files of a checkpoint. Everything throws `Error`.

#pragma once

#include <nlohmann/json.hpp>

#include <filesystem>
#include <string>
#include <string_view>

namespace llmc::compiler {

/// Refuses `contents`, the start of the file `path`, if it is the pointer that
/// a clone without Git LFS leaves in place of a large file.
void rejectLfsPointer(std::string_view contents,
                      const std::filesystem::path &path);

/// A UTF-8 file of up to 256 MiB, less any byte order mark.
std::string readTextFile(const std::filesystem::path &path);

/// The object that `text` holds, which nests at most 100 deep. Errors name
/// `source`.
nlohmann::json parseJson(std::string_view text, std::string_view source);

/// The object that the file `path` holds.
nlohmann::json readJson(const std::filesystem::path &path);

} // namespace llmc::compiler
