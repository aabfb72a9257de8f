// The C API's handles as objects that free themselves and throw on failure.

#include "tools/commands/Model.h"

#include "tools/commands/Ranks.h"

namespace llmc::tools {
namespace {

void checkText(llmc_status status) {
  if (status != LLMC_OK)
    throw std::runtime_error(llmc_text_last_error());
}

/// Calls `create(arguments..., &handle)` and owns the result.
template <auto checkStatus, typename Handle, typename... Arguments>
Owned<Handle> own(void (*free)(Handle *), auto create, Arguments... arguments) {
  Handle *handle = nullptr;
  checkStatus(create(arguments..., &handle));
  return {handle, free};
}

Owned<llmc_tokenizer> createTokenizer(const Artifact &artifact) {
  const void *data = nullptr;
  size_t size = 0;
  check(llmc_artifact_get_text(artifact.get(), &data, &size));
  return own<checkText>(llmc_tokenizer_free, llmc_tokenizer_create, data, size);
}

Owned<llmc_session> createSession(const Artifact &artifact,
                                  const llmc_session_options &options) {
  if (const llmc_transport *transport = findTransport())
    return own<check>(llmc_session_free, llmc_session_lead, artifact.get(),
                      &options, nullptr, transport);
  return own<check>(llmc_session_free, llmc_session_create, artifact.get(),
                    &options);
}

} // namespace

void check(llmc_status status) {
  if (status != LLMC_OK)
    throw std::runtime_error(llmc_last_error());
}

Artifact::Artifact(const std::string &path)
    : handle(own<check>(llmc_artifact_free, llmc_artifact_open, path.c_str())) {
}

llmc_session_options toSessionOptions(const LoadOptions &options) {
  return {.device = options.device.c_str(),
          .threads = options.threads,
          .context = options.context,
          .sequences = std::max(options.sequences, 1U),
          .step_tokens = options.batch};
}

Session::Session(const Artifact &artifact, const llmc_session_options &options)
    : handle(createSession(artifact, options)),
      vocabulary(artifact.info().vocabulary),
      maxContext(artifact.info().max_context) {
  printNewNote();
}

void Session::printNewNote() {
  if (note == info().note)
    return;
  note = info().note;
  printNote("{}", note);
}

std::string Session::describeContext() const {
  uint32_t context = info().options.context;
  return fmt::format("the context of {} ({})", context,
                     context < maxContext
                         ? fmt::format("--context can be up to {}", maxContext)
                         : "all that the model was trained for");
}

void Session::checkFits(const char *what, size_t tokens) const {
  if (tokens > info().options.context)
    failCommand("{} of {} tokens does not fit {}", what, tokens,
                describeContext());
}

llmc_sequence Session::createSequence() {
  llmc_sequence sequence = 0;
  check(llmc_sequence_create(get(), &sequence));
  return sequence;
}

void Session::truncate(llmc_sequence sequence, uint32_t length) {
  check(llmc_sequence_truncate(get(), sequence, length));
}

void Session::expect(llmc_sequence sequence, uint32_t length) {
  check(llmc_sequence_expect(get(), sequence, length));
}

void Session::step(std::span<const llmc_input> inputs) {
  check(llmc_step(get(), inputs.data(), inputs.size()));
  printNewNote();
}

Tokens Session::stepAndSample(std::span<const llmc_input> inputs,
                              std::span<llmc_sampler *const> samplers) {
  Tokens tokens(inputs.size());
  check(llmc_step_and_sample(get(), inputs.data(), inputs.size(),
                             samplers.data(), tokens.data()));
  printNewNote();
  return tokens;
}

void Session::append(llmc_sequence sequence, std::span<const int32_t> tokens) {
  check(llmc_append(get(), sequence, tokens.data(), tokens.size()));
  printNewNote();
}

std::span<const float> Session::logits(uint32_t row) {
  const float *values = nullptr;
  check(llmc_get_logits(get(), row, &values));
  return {values, vocabulary};
}

std::span<const llmc_launch> Session::launches() {
  const llmc_launch *first = nullptr;
  size_t count = 0;
  if (info().options.profile)
    check(llmc_session_get_launches(get(), &first, &count));
  return {first, count};
}

Sampler::Sampler(const Artifact &artifact, const llmc_sampling &sampling)
    : handle(own<check>(llmc_sampler_free, llmc_sampler_create, artifact.get(),
                        &sampling)) {}

void Sampler::observe(std::span<const int32_t> tokens) {
  check(llmc_sampler_observe(handle.get(), tokens.data(), tokens.size()));
}

int32_t Sampler::sample(Session &session, uint32_t row) {
  int32_t token = 0;
  check(llmc_sample(handle.get(), session.get(), row, &token));
  return token;
}

Tokenizer::Tokenizer(const Artifact &artifact)
    : handle(createTokenizer(artifact)) {}

std::span<const int32_t> Tokenizer::leadingTokens() const {
  const llmc_tokenizer_info *info = llmc_tokenizer_get_info(get());
  return {info->leading_tokens, info->leading_token_count};
}

Tokens Tokenizer::encode(const Text &text, bool literal) const {
  int32_t *tokens = nullptr;
  size_t count = 0;
  if (llmc_encode(get(), text.bytes.data(), text.bytes.size(),
                  literal ? 0 : LLMC_ENCODE_PARSE_SPECIAL, &tokens,
                  &count) != LLMC_OK)
    failCommand("{}: {}", text.source, llmc_text_last_error());
  Owned<void> owner(tokens, llmc_text_free);
  return {tokens, tokens + count};
}

Decoder::Decoder(const Tokenizer &tokenizer)
    : handle(own<checkText>(llmc_decoder_free, llmc_decoder_create,
                            tokenizer.get(), 0U)) {}

std::string_view Decoder::push(std::span<const int32_t> tokens) {
  const char *text = nullptr;
  size_t size = 0;
  checkText(llmc_decoder_push(handle.get(), tokens.data(), tokens.size(), &text,
                              &size));
  return {text, size};
}

std::string_view Decoder::finish() {
  const char *text = nullptr;
  size_t size = 0;
  checkText(llmc_decoder_finish(handle.get(), &text, &size));
  return {text, size};
}

} // namespace llmc::tools
