// The artifacts that released compilers wrote, whose kernels are real.

#pragma once

#include "llmc/llmc.h"

#include <fstream>
#include <sstream>
#include <vector>

namespace llmc::test {

inline std::string readKeptArtifact(int version) {
  std::ifstream file(LLMC_KEPT_ARTIFACTS "/version" + std::to_string(version) +
                         ".llmc",
                     std::ios::binary);
  return (std::ostringstream() << file.rdbuf()).str();
}

/// The logits after a prompt, and then the tokens that a sampler picks.
struct Output {
  llmc_status status;
  std::vector<float> numbers;

  bool operator==(const Output &) const = default;
};

inline Output generate(const llmc_artifact *artifact, uint32_t threads = 1) {
  llmc_session_options options = {
      .device = "cpu", .threads = threads, .step_tokens = 8};
  llmc_sampling sampling = {.repetition_penalty = 1.1F,
                            .temperature = 0.7F,
                            .top_p = 0.9F,
                            .min_p = 0.01F};
  const std::vector<int32_t> prompt = {5, 4, 3, 2, 1, 9, 8, 7, 6, 5, 4};
  llmc_session *session = nullptr;
  llmc_sampler *sampler = nullptr;
  llmc_sequence sequence = 0;
  const float *logits = nullptr;
  Output output = {llmc_session_create(artifact, &options, &session)};
  auto then = [&](auto function, auto... arguments) {
    if (output.status == LLMC_OK)
      output.status = function(arguments...);
  };
  then(llmc_sampler_create, artifact, &sampling, &sampler);
  then(llmc_sequence_create, session, &sequence);
  then(llmc_append, session, sequence, prompt.data(), prompt.size());
  then(llmc_get_logits, session, 0, &logits);
  if (logits)
    output.numbers.assign(
        logits, logits + llmc_artifact_get_info(artifact)->vocabulary);
  int32_t token = 1;
  llmc_input input = {sequence, &token, 1, 1};
  for (int count = 0; count < 4; ++count) {
    then(llmc_step_and_sample, session, &input, 1, &sampler, &token);
    output.numbers.push_back(token);
  }
  llmc_sampler_free(sampler);
  llmc_session_free(session);
  return output;
}

inline Output generate(const std::string &file) {
  llmc_artifact *artifact = nullptr;
  Output output = {llmc_artifact_open_memory(file.data(), file.size(), nullptr,
                                             nullptr, &artifact)};
  if (artifact)
    output = generate(artifact);
  llmc_artifact_free(artifact);
  return output;
}

} // namespace llmc::test
