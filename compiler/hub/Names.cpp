// Validates the names that users and servers give.

#include "compiler/hub/Names.h"

#include <llvm/ADT/StringExtras.h>

#include <algorithm>

namespace llmc::compiler::hub {

bool isHex(std::string_view text, size_t digits) {
  return text.size() == digits &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool isSafePath(std::string_view name) {
  auto isOdd = [](uint8_t byte) {
    return byte < ' ' || byte == 0x7f || byte == '\\';
  };
  llvm::SmallVector<llvm::StringRef> parts;
  llvm::StringRef(name).split(parts, '/');
  return std::ranges::none_of(name, isOdd) &&
         std::ranges::none_of(parts, [](llvm::StringRef part) {
           return part.empty() || part == "." || part == "..";
         });
}

/// The Hub's rule for an owner or a repository. The cache joins them with "--".
static bool isIdentifier(llvm::StringRef text) {
  auto isWord = [](char c) { return llvm::isAlnum(c) || c == '_'; };
  return !text.empty() && text.size() <= 96 && isWord(text.front()) &&
         isWord(text.back()) && !text.contains("--") && !text.contains("..") &&
         std::ranges::all_of(
             text, [&](char c) { return isWord(c) || c == '-' || c == '.'; });
}

std::optional<ModelName> ModelName::parse(std::string_view name) {
  auto [repository, revision] = llvm::StringRef(name).split('@');
  if (repository.size() == name.size())
    revision = "main";
  auto [owner, model] = repository.split('/');
  if (!isIdentifier(owner) || !isIdentifier(model) || !isSafePath(revision))
    return std::nullopt;
  return ModelName{repository.str(), revision.str()};
}

} // namespace llmc::compiler::hub
