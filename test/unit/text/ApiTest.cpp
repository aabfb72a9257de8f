// Tests the flags, errors and streaming of llmc/text.h.

#include "test/unit/text/Support.h"

namespace llmc::test {
namespace {

Tokens bytesOf(std::string_view text) {
  Tokens tokens;
  for (uint8_t byte : text)
    tokens.push_back(FirstByte + byte);
  return tokens;
}

class Api : public testing::Test {
protected:
  Api() { check(llmc_decoder_create(tokenizer.handle, 0, &decoder)); }
  ~Api() override { llmc_decoder_free(decoder); }

  std::string push(const Tokens &tokens) {
    check(
        llmc_decoder_push(decoder, tokens.data(), tokens.size(), &text, &size));
    return {text, size};
  }
  std::string finish() {
    check(llmc_decoder_finish(decoder, &text, &size));
    return {text, size};
  }

  TestTokenizer tokenizer{sentencePieceMetadata()};
  llmc_decoder *decoder = nullptr;
  const char *text = nullptr;
  size_t size = 0;
};

TEST_F(Api, AddsBosOnlyWhenAsked) {
  EXPECT_EQ(tokenizer.encode("a"), Tokens({SpaceA}));
  EXPECT_EQ(tokenizer.encode("a", LLMC_ENCODE_ADD_SPECIAL),
            Tokens({Bos, SpaceA}));
  EXPECT_EQ(tokenizer.encode({}, LLMC_ENCODE_ADD_SPECIAL), Tokens({Bos}));
  // As a chat template renders it: exactly one BOS.
  EXPECT_EQ(tokenizer.encode("<s>a", LLMC_ENCODE_PARSE_SPECIAL),
            Tokens({Bos, SpaceA}));

  const llmc_tokenizer_info &info = *llmc_tokenizer_get_info(tokenizer.handle);
  EXPECT_EQ(info.token_count, FirstByte + 256U);
  ASSERT_EQ(info.leading_token_count, 1U);
  EXPECT_EQ(info.leading_tokens[0], Bos);
  EXPECT_EQ(info.trailing_token_count, 0U);
}

TEST_F(Api, MarkupIsTextUnlessParsed) {
  EXPECT_THAT(tokenizer.encode("a</s>"), testing::Not(testing::Contains(Eos)));
  EXPECT_EQ(tokenizer.encode("a</s>", LLMC_ENCODE_PARSE_SPECIAL),
            Tokens({SpaceA, Eos}));
  EXPECT_EQ(tokenizer.encode("a<tag>"), Tokens({SpaceA, Tag}));
  EXPECT_EQ(tokenizer.decode({Bos, SpaceA, Tag}), "a<tag>");
  EXPECT_EQ(tokenizer.decode({Bos, SpaceA}, LLMC_DECODE_SHOW_SPECIAL), "<s> a");
}

TEST_F(Api, RoundTripsAZeroByte) {
  std::string withZero("a\0b", 3);
  EXPECT_EQ(tokenizer.decode(tokenizer.encode(withZero)), withZero);
}

TEST_F(Api, RefusesBadArguments) {
  EXPECT_THAT([&] { tokenizer.encode("ab\xE9"); },
              isRefused("not UTF-8 (see byte 2)"));
  EXPECT_THAT([&] { tokenizer.encode("\xED\xA0\x80"); }, isRefused("byte 0"));
  EXPECT_THAT([&] { tokenizer.encode("a", 4); }, isRefused("unknown flags"));
  EXPECT_THAT([&] { tokenizer.decode({-1}); }, isRefused("-1 is not a token"));
  EXPECT_EQ(llmc_decoder_push(decoder, nullptr, 1, &text, &size),
            LLMC_INVALID_ARGUMENT);
}

TEST_F(Api, SpareRowsGiveNoText) {
  EXPECT_EQ(tokenizer.decode({A, 100000, B}), "ab");
}

TEST_F(Api, StreamHoldsBackAPartOfACharacter) {
  EXPECT_EQ(push(bytesOf("a\xF0")), "a");
  EXPECT_EQ(push(bytesOf("\x9F\xA6")), "");
  EXPECT_THAT([&] { push({A, -1}); }, isRefused("not a token"));
  EXPECT_EQ(push(bytesOf("\x99")), "🦙");
  EXPECT_EQ(push(bytesOf("\xE2\x82")), "");
  EXPECT_EQ(finish(), "\uFFFD");
  EXPECT_EQ(finish(), "");
}

// The example of table 3-8 in the Unicode Standard, version 10.
TEST_F(Api, ReplacesMaximalSubparts) {
  EXPECT_EQ(tokenizer.decode(bytesOf("\x61\xF1\x80\x80\xE1\x80\xC2\x62\x80\x63"
                                     "\x80\xBF\x64")),
            "a���b�c��d");
}

TEST_F(Api, StreamKeepsTheSpaceAfterAPrompt) {
  EXPECT_EQ(push({Bos}), "");
  EXPECT_EQ(push({SpaceA}), "a");
  EXPECT_EQ(push({SpaceA}), " a");
  finish();
  EXPECT_EQ(push({Space}), "");
  EXPECT_EQ(push({SpaceA}), " a");
}

TEST_F(Api, DecoderOutlivesItsTokenizer) {
  llmc_tokenizer_free(std::exchange(tokenizer.handle, nullptr));
  EXPECT_EQ(push({AB}), "ab");
}

} // namespace
} // namespace llmc::test
