// Reads JSON and text files, within limits, and explains those that are not.

#include "compiler/support/Json.h"

#include "compiler/support/Error.h"

#include <llvm/Support/ConvertUTF.h>

#include <cstring>
#include <fstream>

namespace llmc::compiler {

static constexpr uintmax_t maxFileBytes = uintmax_t{256} << 20;
static constexpr int maxDepth = 100;

void rejectLfsPointer(std::string_view contents,
                      const std::filesystem::path &path) {
  if (contents.starts_with("version https://git-lfs."))
    fail("{} is a Git LFS pointer, not the file itself; run `git lfs pull` in "
         "its repository",
         path.string());
}

std::string readTextFile(const std::filesystem::path &path) {
  std::error_code error;
  uintmax_t size = std::filesystem::file_size(path, error);
  if (error)
    fail("cannot read {}: {}", path.string(), error.message());
  if (size > maxFileBytes)
    fail("{} has {} bytes; the limit for a text file is {} MiB", path.string(),
         size, maxFileBytes >> 20);

  std::string text(size, '\0');
  std::ifstream file(path, std::ios::binary);
  if (!file.read(text.data(), size))
    fail("cannot read {}: {}", path.string(), std::strerror(errno));
  rejectLfsPointer(text, path);

  const auto *begin = reinterpret_cast<const llvm::UTF8 *>(text.data());
  const llvm::UTF8 *position = begin;
  if (!llvm::isLegalUTF8String(&position, begin + size))
    fail("{} is not UTF-8 text (see byte {}); save it as UTF-8", path.string(),
         position - begin);
  if (std::string_view mark = "\xEF\xBB\xBF"; text.starts_with(mark))
    text.erase(0, mark.size());
  return text;
}

/// Copying and printing a value both recurse. The parser's own callback could
/// count the depth, but it makes long arrays of objects quadratic.
static bool nestsTooDeeply(std::string_view text) {
  int depth = 0;
  bool inString = false;
  for (size_t i = 0; i < text.size() && depth <= maxDepth; ++i) {
    char character = text[i];
    if (character == '"')
      inString = !inString;
    else if (inString)
      i += character == '\\';
    else if (character == '[' || character == '{')
      ++depth;
    else if (character == ']' || character == '}')
      --depth;
  }
  return depth > maxDepth;
}

nlohmann::json parseJson(std::string_view text, std::string_view source) {
  if (nestsTooDeeply(text))
    fail("{} nests more than {} levels deep", source, maxDepth);
  nlohmann::json value;
  try {
    value = nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception &error) {
    // The message opens with the library's own code, in brackets, and may
    // quote a token of any length.
    std::string_view reason = error.what();
    fail("{} is not valid JSON: {:.300}", source,
         reason.substr(reason.find(' ') + 1));
  }
  if (!value.is_object())
    fail("{} holds a JSON {} where an object is expected", source,
         value.type_name());
  return value;
}

nlohmann::json readJson(const std::filesystem::path &path) {
  return parseJson(readTextFile(path), path.string());
}

} // namespace llmc::compiler
