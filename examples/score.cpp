// Embeds the runtime in C++: `score MODEL.llmc TEXT` prints how likely the
// model finds each token of the text, given those before it.

#include <llmc/llmc.h>
#include <llmc/text.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

// Each library has its own error text.
void check(llmc_status status, const char *(*lastError)() = llmc_last_error) {
  if (status != LLMC_OK)
    throw std::runtime_error(lastError());
}

template <typename Handle, typename Freed>
auto own(Handle *handle, void (*free)(Freed *)) {
  return std::unique_ptr<Handle, decltype(free)>(handle, free);
}

std::vector<int32_t> encode(const llmc_artifact *artifact,
                            const std::string &text) {
  const void *data = nullptr;
  size_t size = 0;
  check(llmc_artifact_get_text(artifact, &data, &size));
  llmc_tokenizer *tokenizer = nullptr;
  check(llmc_tokenizer_create(data, size, &tokenizer), llmc_text_last_error);
  auto ownedTokenizer = own(tokenizer, llmc_tokenizer_free);

  int32_t *tokens = nullptr;
  check(llmc_encode(tokenizer, text.data(), text.size(),
                    LLMC_ENCODE_ADD_SPECIAL, &tokens, &size),
        llmc_text_last_error);
  auto ownedTokens = own(tokens, llmc_text_free);
  return {tokens, tokens + size};
}

double logProbability(const float *logits, uint32_t count, int32_t token) {
  float largest = *std::max_element(logits, logits + count);
  double sum = 0;
  for (uint32_t index = 0; index < count; ++index)
    sum += std::exp(logits[index] - largest);
  return logits[token] - largest - std::log(sum);
}

void score(const char *path, const std::string &text) {
  llmc_artifact *artifact = nullptr;
  check(llmc_artifact_open(path, &artifact));
  auto ownedArtifact = own(artifact, llmc_artifact_free);
  std::vector<int32_t> tokens = encode(artifact, text);
  auto count = static_cast<uint32_t>(tokens.size());

  // One step takes the whole text, and gives a row of logits for each token.
  llmc_session_options options{};
  options.context = options.step_tokens = options.logit_rows = count;
  llmc_session *session = nullptr;
  check(llmc_session_create(artifact, &options, &session));
  auto ownedSession = own(session, llmc_session_free);
  llmc_input input{0, tokens.data(), count, count};
  check(llmc_sequence_create(session, &input.sequence));
  check(llmc_step(session, &input, 1));

  uint32_t vocabulary = llmc_artifact_get_info(artifact)->vocabulary;
  for (uint32_t next = 1; next < count; ++next) {
    const float *logits = nullptr;
    check(llmc_get_logits(session, next - 1, &logits));
    std::printf("%d %.4f\n", tokens[next],
                logProbability(logits, vocabulary, tokens[next]));
  }
}

} // namespace

int main(int argc, char **argv) try {
  if (argc != 3) {
    std::fprintf(stderr, "usage: score MODEL.llmc TEXT\n");
    return 2;
  }
  score(argv[1], argv[2]);
  return 0;
} catch (const std::exception &error) {
  std::fprintf(stderr, "score: %s\n", error.what());
  return 1;
}
