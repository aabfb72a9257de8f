// Compiles and runs PCRE2 expressions.

#include "runtime/text/Regex.h"

#include "runtime/text/Tables.h"

#include <array>

namespace llmc::runtime::text {

static std::string describe(int error) {
  std::array<char, 128> message{};
  pcre2_get_error_message(error, reinterpret_cast<uint8_t *>(message.data()),
                          message.size());
  return message.data();
}

Regex::Scratch::Scratch()
    : match(pcre2_match_data_create(1, nullptr), pcre2_match_data_free),
      context(pcre2_match_context_create(nullptr), pcre2_match_context_free) {
  if (!match || !context)
    throw std::bad_alloc();
}

Regex::Regex(std::string_view pattern) : code(nullptr, pcre2_code_free) {
  int error = 0;
  size_t offset = 0;
  code.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()),
                           pattern.size(),
                           PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C,
                           &error, &offset, nullptr));
  if (!code)
    failDamaged("a pattern does not compile: ", describe(error));
  // Where this fails, pcre2_match interprets the pattern.
  pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);
}

Regex::Range Regex::find(std::string_view text, size_t from,
                         Scratch &scratch) const {
  // Ordinary patterns back out of a long run of spaces one step at a time.
  pcre2_set_match_limit(
      scratch.context.get(),
      std::min<size_t>(10'000'000 + 16 * text.size(), UINT32_MAX));
  int result =
      pcre2_match(code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()),
                  text.size(), from, PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY,
                  scratch.match.get(), scratch.context.get());
  if (result == PCRE2_ERROR_NOMATCH)
    return {text.size(), text.size()};
  if (result < 0)
    fail(LLMC_INVALID_ARGUMENT,
         "the tokenizer's pattern cannot split this text: ", describe(result));
  const size_t *range = pcre2_get_ovector_pointer(scratch.match.get());
  return {range[0], range[1]};
}

} // namespace llmc::runtime::text
