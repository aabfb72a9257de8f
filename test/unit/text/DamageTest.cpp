// A damaged tokenizer is refused, or at worst gives other valid tokens.

#include "runtime/schema/TextFormat.h"
#include "test/unit/text/Support.h"

#include <random>

namespace llmc::test {
namespace {

using namespace schema::text;

std::vector<uint8_t> importBytes(const json &metadata) {
  return compiler::importTextFromGguf(metadata).tokenizer;
}

void expectRefused(const std::string &reason, void (*damage)(TokenizerT &)) {
  auto tables = UnPackTokenizer(importBytes(byteLevelMetadata("gpt-2")).data());
  damage(*tables);
  flatbuffers::FlatBufferBuilder buffer;
  FinishTokenizerBuffer(buffer, Tokenizer::Pack(buffer, tables.get()));
  llmc_tokenizer *handle = nullptr;
  EXPECT_EQ(llmc_tokenizer_create(buffer.GetBufferPointer(), buffer.GetSize(),
                                  &handle),
            LLMC_BAD_ARTIFACT)
      << reason;
  EXPECT_THAT(llmc_text_last_error(), testing::HasSubstr(reason));
  EXPECT_EQ(handle, nullptr);
}

TEST(Damage, InconsistentTablesAreRefused) {
  expectRefused("offsets", [](auto &t) { t.spellings->offsets.pop_back(); });
  expectRefused("offsets", [](auto &t) { t.outputs->offsets[1] = 1000; });
  expectRefused("offsets", [](auto &t) { t.merges.pop_back(); });
  expectRefused("hash table", [](auto &t) { t.slots.push_back(noToken); });
  expectRefused("hash table", [](auto &t) { t.slots.assign(4, 0); });
  expectRefused("byte tokens", [](auto &t) { t.byte_tokens = {1}; });
}

TEST(Damage, MissingTokensAreRefused) {
  expectRefused("token 99 ", [](auto &t) { t.slots[0] = 99; });
  expectRefused("token -1 ", [](auto &t) { t.merges[0] = {0, 0, noToken}; });
  expectRefused("token -2 ", [](auto &t) { t.unknown = -2; });
  expectRefused("token 11 ", [](auto &t) { t.leading_tokens = {11}; });
  expectRefused("token 12 ", [](auto &t) { t.trailing_tokens = {12}; });
  expectRefused("token 13 ", [](auto &t) { t.byte_tokens.assign(256, 13); });
  expectRefused("token 14 ", [](auto &t) { t.added_tokens[0]->token = 14; });
}

TEST(Damage, UnusableStepsAreRefused) {
  expectRefused("compile", [](auto &t) { t.splitters[0]->pattern = "("; });
  expectRefused("no pattern", [](auto &t) { t.splitters[0]->pattern = ""; });
  expectRefused("UTF-8", [](auto &t) { t.splitters[0]->text = "\xFF"; });
  expectRefused("UTF-8", [](auto &t) { t.added_tokens[0]->text = "\x80"; });
  expectRefused("empty", [](auto &t) { t.added_tokens[0]->text = ""; });
  expectRefused("does not know",
                [](auto &t) { t.splitters[0]->kind = StepKind{200}; });
}

TEST(Damage, CutBytesAreRefused) {
  std::vector<uint8_t> bytes = importBytes(byteLevelMetadata("gpt-2"));
  // The last few bytes may be padding.
  for (size_t size = 0; size < bytes.size() - 4; ++size) {
    llmc_tokenizer *handle = nullptr;
    ASSERT_EQ(llmc_tokenizer_create(bytes.data(), size, &handle),
              LLMC_BAD_ARTIFACT)
        << size;
  }
}

TEST(Damage, RandomBytesNeverGiveAMissingToken) {
  // NOLINTNEXTLINE(bugprone-random-generator-seed): failures must repeat.
  std::mt19937 random(1);
  int refused = 0;
  for (const json &metadata :
       {byteLevelMetadata("llama-bpe"), sentencePieceMetadata()}) {
    std::vector<uint8_t> intact = importBytes(metadata);
    for (int trial = 0; trial < 3000; ++trial) {
      std::vector<uint8_t> bytes = intact;
      bytes[random() % bytes.size()] = random();
      try {
        TestTokenizer tokenizer(bytes);
        Tokens tokens = tokenizer.encode("ab a<tag>é<|eot_id|> 3333+777", 3);
        uint32_t count = llmc_tokenizer_get_info(tokenizer.handle)->token_count;
        for (uint32_t token : tokens)
          ASSERT_LT(token, count);
        tokenizer.decode(tokens, LLMC_DECODE_SHOW_SPECIAL);
      } catch (const std::runtime_error &error) {
        ASSERT_THAT(error.what(), testing::HasSubstr("artifact's tokenizer"));
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 1000);
}

} // namespace
} // namespace llmc::test
