// Small vocabularies, and the C API in a form that suits assertions.

#pragma once

#include "compiler/support/Error.h"
#include "compiler/text/TextAssets.h"
#include "llmc/text.h"

#include <gmock/gmock.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>
#include <nlohmann/json.hpp>

namespace llmc::test {

using nlohmann::json;
using Tokens = std::vector<int32_t>;

inline void check(llmc_status status) {
  if (status != LLMC_OK)
    throw std::runtime_error(llmc_text_last_error());
}

inline auto isRefused(const std::string &part) {
  return testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr(part));
}

struct ScratchFolder {
  ScratchFolder() {
    llvm::SmallString<128> name;
    if (std::error_code error =
            llvm::sys::fs::createUniqueDirectory("llmc", name))
      throw std::system_error(error);
    path = name.c_str();
  }
  ScratchFolder(const ScratchFolder &) = delete;
  ~ScratchFolder() {
    std::error_code error;
    std::filesystem::remove_all(path, error);
  }

  std::filesystem::path path;
};

/// Throws where the C API fails.
class TestTokenizer {
public:
  explicit TestTokenizer(const std::vector<uint8_t> &bytes) {
    check(llmc_tokenizer_create(bytes.data(), bytes.size(), &handle));
  }
  explicit TestTokenizer(const json &ggufMetadata)
      : TestTokenizer(compiler::importTextFromGguf(ggufMetadata).tokenizer) {}
  TestTokenizer(const TestTokenizer &) = delete;
  ~TestTokenizer() { llmc_tokenizer_free(handle); }

  Tokens encode(std::string_view text, uint32_t flags = 0) const {
    int32_t *data = nullptr;
    size_t count = 0;
    check(llmc_encode(handle, text.data(), text.size(), flags, &data, &count));
    Tokens tokens(data, data + count);
    llmc_text_free(data);
    return tokens;
  }

  std::string decode(const Tokens &tokens, uint32_t flags = 0) const {
    char *data = nullptr;
    size_t size = 0;
    check(
        llmc_decode(handle, tokens.data(), tokens.size(), flags, &data, &size));
    std::string text(data, size);
    llmc_text_free(data);
    return text;
  }

  llmc_tokenizer *handle = nullptr;
};

/// The tokens of `sentencePieceMetadata`. Byte b is `FirstByte + b`.
enum : int32_t { Unknown, Bos, Eos, Space, A, B, SpaceA, AB, Tag, FirstByte };

inline json sentencePieceMetadata() {
  json tokens = {"<unk>", "<s>", "</s>", "▁", "a", "b", "▁a", "ab", "<tag>"};
  json types = {2, 3, 3, 1, 1, 1, 1, 1, 4};
  json scores = {0, 0, 0, -9, -9, -9, -2, -1, 0};
  for (int byte = 0; byte < 256; ++byte) {
    tokens.push_back(fmt::format("<0x{:02X}>", byte));
    types.push_back(6);
    scores.push_back(0);
  }
  return {{"tokenizer.ggml.model", "llama"},
          {"tokenizer.ggml.tokens", tokens},
          {"tokenizer.ggml.token_type", types},
          {"tokenizer.ggml.scores", scores}};
}

/// Any digits would merge, if the splitting rule let them.
inline json byteLevelMetadata(const json &rule) {
  return {{"tokenizer.ggml.model", "gpt2"},
          {"tokenizer.ggml.pre", rule},
          {"tokenizer.ggml.tokens",
           {"<|begin|>", "<|end_of_text|>", "<|eot_id|>", "+", "3", "7", "33",
            "333", "3333", "77", "777"}},
          {"tokenizer.ggml.token_type", {3, 3, 3, 1, 1, 1, 1, 1, 1, 1, 1}},
          {"tokenizer.ggml.merges", {"3 3", "33 33", "33 3", "7 7", "77 7"}},
          {"tokenizer.ggml.bos_token_id", 0},
          {"tokenizer.ggml.eos_token_id", 1}};
}

} // namespace llmc::test
