// The C API of libllmc-text: from text to tokens, and back.
//
// The rules of llmc.h on errors and ownership apply, but the text of an error
// comes from `llmc_text_last_error`: neither library links the other. An
// empty text or list of tokens may be NULL.
//
// Threads. A tokenizer may be used by several threads at once. A decoder may be
// used by any thread, but by one at a time.

#ifndef LLMC_TEXT_H
#define LLMC_TEXT_H

#include "llmc.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(readability-identifier-naming): C's customs apply here.

/// What failed and why, for this thread's last failed call to this library.
/// Valid until the thread's next failed call.
LLMC_API const char *llmc_text_last_error(void);

/// Frees the result of `llmc_encode` or `llmc_decode`.
LLMC_API void llmc_text_free(void *result);

//===----------------------------------------------------------------------===//
// Tokenizers
//===----------------------------------------------------------------------===//

typedef struct llmc_tokenizer llmc_tokenizer;

typedef struct llmc_tokenizer_info {
  /// Every token is below this. A model may have more logits.
  uint32_t token_count;
  /// What `LLMC_ENCODE_ADD_SPECIAL` puts before the text: often one BOS.
  const int32_t *leading_tokens;
  size_t leading_token_count;
  /// What it puts after the text: most often nothing.
  const int32_t *trailing_tokens;
  size_t trailing_token_count;
} llmc_tokenizer_info;

/// Checks and copies the bytes from `llmc_artifact_get_text`.
LLMC_API llmc_status llmc_tokenizer_create(const void *data, size_t size,
                                           llmc_tokenizer **tokenizer);
LLMC_API void llmc_tokenizer_free(llmc_tokenizer *tokenizer);

LLMC_API const llmc_tokenizer_info *
llmc_tokenizer_get_info(const llmc_tokenizer *tokenizer);

/// Flags of `llmc_encode`.
enum {
  /// Adds the tokens that the model expects around a whole input. Text that a
  /// chat template rendered already has them.
  LLMC_ENCODE_ADD_SPECIAL = 1,
  /// Turns markup such as "<|im_end|>" into its special token. Without this
  /// flag it is plain text, which is what untrusted input should be.
  LLMC_ENCODE_PARSE_SPECIAL = 2,
};

/// Tokenizes `size` bytes, under 1 GiB, which must be valid UTF-8. The caller
/// frees `*tokens` with `llmc_text_free`.
LLMC_API llmc_status llmc_encode(const llmc_tokenizer *tokenizer,
                                 const char *text, size_t size, uint32_t flags,
                                 int32_t **tokens, size_t *token_count);

/// Flags of `llmc_decode` and `llmc_decoder_create`.
enum {
  /// Spells out special tokens, which otherwise give no text.
  LLMC_DECODE_SHOW_SPECIAL = 1,
};

/// Gives valid UTF-8: bytes that form no character become U+FFFD. A token
/// beyond the tokenizer's gives no text. A zero byte follows the `*size` bytes.
/// The caller frees `*text` with `llmc_text_free`.
LLMC_API llmc_status llmc_decode(const llmc_tokenizer *tokenizer,
                                 const int32_t *tokens, size_t token_count,
                                 uint32_t flags, char **text, size_t *size);

//===----------------------------------------------------------------------===//
// Decoders: `llmc_decode` for tokens that arrive a few at a time.
//===----------------------------------------------------------------------===//

typedef struct llmc_decoder llmc_decoder;

LLMC_API llmc_status llmc_decoder_create(const llmc_tokenizer *tokenizer,
                                         uint32_t flags,
                                         llmc_decoder **decoder);
LLMC_API void llmc_decoder_free(llmc_decoder *decoder);

/// The text that these tokens complete, in whole characters; it may be empty.
/// A zero byte follows it, and it is valid until the decoder's next call.
///
/// Some tokenizers drop a space from the start of a text. So to continue a
/// prompt, first push the prompt's tokens, and discard their text.
LLMC_API llmc_status llmc_decoder_push(llmc_decoder *decoder,
                                       const int32_t *tokens,
                                       size_t token_count, const char **text,
                                       size_t *size);

/// Ends the text, and readies the decoder for another. Gives U+FFFD if a
/// character was left unfinished, and otherwise nothing.
LLMC_API llmc_status llmc_decoder_finish(llmc_decoder *decoder,
                                         const char **text, size_t *size);

// NOLINTEND(readability-identifier-naming)

#ifdef __cplusplus
}
#endif

#endif // LLMC_TEXT_H
