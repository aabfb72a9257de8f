// Implements llmc/text.h, and keeps exceptions from crossing it.

#include "llmc/text.h"

#include "runtime/core/Guard.h"
#include "runtime/text/Decoder.h"
#include "runtime/text/Tokenizer.h"

#include <algorithm>
#include <cstdlib>

using namespace llmc::runtime;
using namespace llmc::runtime::text;

// Handles may be freed in any order, so decoders share the tokenizer.
struct llmc_tokenizer {
  std::shared_ptr<const Tokenizer> tokenizer;
  llmc_tokenizer_info info;
};

struct llmc_decoder {
  std::shared_ptr<const Tokenizer> tokenizer;
  Decoder decoder;
  std::string text;

  void publish(std::string next, const char **data, size_t *size) {
    text = std::move(next);
    *data = text.c_str();
    *size = text.size();
  }
};

/// For `guard`: an empty array may be null.
static const void *arrayOf(const void *data, size_t count) {
  return count ? data : "";
}

static void checkFlags(uint32_t flags, uint32_t known) {
  if (flags & ~known)
    fail(LLMC_INVALID_ARGUMENT, "unknown flags ", flags & ~known);
}

static Decoder makeDecoder(const llmc_tokenizer &handle, uint32_t flags) {
  checkFlags(flags, LLMC_DECODE_SHOW_SPECIAL);
  return {handle.tokenizer->getTables(),
          (flags & LLMC_DECODE_SHOW_SPECIAL) != 0};
}

/// Copies `values`, and a zero after them, to memory that the caller frees.
template <typename Values, typename T>
static void handOver(const Values &values, T **data, size_t *size) {
  auto *copy = static_cast<T *>(std::calloc(values.size() + 1, sizeof(T)));
  if (!copy)
    throw std::bad_alloc();
  std::ranges::copy(values, copy);
  *data = copy;
  *size = values.size();
}

const char *llmc_text_last_error() { return lastError.data(); }

void llmc_text_free(void *result) { std::free(result); }

llmc_status llmc_tokenizer_create(const void *data, size_t size,
                                  llmc_tokenizer **tokenizer) {
  return guard({arrayOf(data, size), tokenizer}, [&] {
    auto shared = std::make_shared<const Tokenizer>(
        std::span(static_cast<const uint8_t *>(data), size));
    const Tables &tables = shared->getTables();
    std::span leading = elementsOf(tables->leading_tokens());
    std::span trailing = elementsOf(tables->trailing_tokens());
    *tokenizer = new llmc_tokenizer{shared,
                                    {static_cast<uint32_t>(tables.size()),
                                     leading.data(), leading.size(),
                                     trailing.data(), trailing.size()}};
  });
}

void llmc_tokenizer_free(llmc_tokenizer *tokenizer) { delete tokenizer; }

const llmc_tokenizer_info *
llmc_tokenizer_get_info(const llmc_tokenizer *tokenizer) {
  return &tokenizer->info;
}

llmc_status llmc_encode(const llmc_tokenizer *tokenizer, const char *text,
                        size_t size, uint32_t flags, int32_t **tokens,
                        size_t *tokenCount) {
  return guard({tokenizer, arrayOf(text, size), tokens, tokenCount}, [&] {
    checkFlags(flags, LLMC_ENCODE_ADD_SPECIAL | LLMC_ENCODE_PARSE_SPECIAL);
    handOver(tokenizer->tokenizer->encode({text, size},
                                          flags & LLMC_ENCODE_ADD_SPECIAL,
                                          flags & LLMC_ENCODE_PARSE_SPECIAL),
             tokens, tokenCount);
  });
}

llmc_status llmc_decode(const llmc_tokenizer *tokenizer, const int32_t *tokens,
                        size_t tokenCount, uint32_t flags, char **text,
                        size_t *size) {
  return guard({tokenizer, arrayOf(tokens, tokenCount), text, size}, [&] {
    Decoder decoder = makeDecoder(*tokenizer, flags);
    std::string whole = decoder.push({tokens, tokenCount});
    whole += decoder.finish();
    handOver(whole, text, size);
  });
}

llmc_status llmc_decoder_create(const llmc_tokenizer *tokenizer, uint32_t flags,
                                llmc_decoder **decoder) {
  return guard({tokenizer, decoder}, [&] {
    *decoder =
        new llmc_decoder{tokenizer->tokenizer, makeDecoder(*tokenizer, flags)};
  });
}

void llmc_decoder_free(llmc_decoder *decoder) { delete decoder; }

llmc_status llmc_decoder_push(llmc_decoder *decoder, const int32_t *tokens,
                              size_t tokenCount, const char **text,
                              size_t *size) {
  return guard({decoder, arrayOf(tokens, tokenCount), text, size}, [&] {
    decoder->publish(decoder->decoder.push({tokens, tokenCount}), text, size);
  });
}

llmc_status llmc_decoder_finish(llmc_decoder *decoder, const char **text,
                                size_t *size) {
  return guard({decoder, text, size}, [&] {
    decoder->publish(decoder->decoder.finish(), text, size);
  });
}
