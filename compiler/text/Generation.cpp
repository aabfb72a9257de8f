// Reads the generation settings of a config.json or generation_config.json.

#include "compiler/text/Generation.h"

#include <algorithm>
#include <cmath>

namespace llmc::compiler::text {

void addStopToken(int64_t id, TextAssets &assets) {
  if (id > INT32_MAX)
    fail("the stop token {} is too large", id);
  auto place = std::ranges::lower_bound(assets.stopTokens, id);
  if (id >= 0 && (place == assets.stopTokens.end() || *place != id))
    assets.stopTokens.insert(place, id);
}

void readStopTokens(const Json &config, TextAssets &assets) {
  // A lone number iterates as a list of one.
  for (const Json &id : field(config, "eos_token_id"))
    addStopToken(as<int64_t>(id, "eos_token_id"), assets);
}

static double readNumber(const Json &config, std::string_view key,
                         double fallback, double low, double high) {
  double value = find<double>(config, key).value_or(fallback);
  if (std::isnan(value) || value < low || value > high)
    fail("`{}` is {}, but should be between {} and {}", key, value, low, high);
  return value;
}

/// Tells the user of settings that would steer transformers but not llmc.
static void noteUnusedSettings(const Json &config, TextAssets &assets) {
  static const Json neutralValues = {{"bad_words_ids", Json::array()},
                                     {"begin_suppress_tokens", Json::array()},
                                     {"epsilon_cutoff", 0},
                                     {"eta_cutoff", 0},
                                     {"forced_bos_token_id", nullptr},
                                     {"forced_eos_token_id", nullptr},
                                     {"min_length", 0},
                                     {"min_new_tokens", 0},
                                     {"no_repeat_ngram_size", 0},
                                     {"num_beams", 1},
                                     {"penalty_alpha", 0},
                                     {"sequence_bias", Json::array()},
                                     {"stop_strings", Json::array()},
                                     {"suppress_tokens", Json::array()},
                                     {"typical_p", 1}};
  for (const auto &[key, neutral] : neutralValues.items())
    if (const Json &value = field(config, key);
        !value.is_null() && value != neutral)
      assets.notes.push_back(fmt::format(
          "the checkpoint suggests `{}` for generation, which llmc does not "
          "apply",
          key));
}

void readSampling(const Json &config, TextAssets &assets) {
  bool samples = find<bool>(config, "do_sample").value_or(false);
  schema::SamplingT &sampling = assets.sampling;
  sampling.temperature =
      samples ? readNumber(config, "temperature", 1, 0, 1e6) : 0;
  // Some publishers write -1 for "all".
  sampling.top_k = std::max(
      0.0, readNumber(config, "top_k", samples ? 50 : 0, -1, INT32_MAX));
  sampling.top_p = readNumber(config, "top_p", 1, 0, 1);
  sampling.min_p = readNumber(config, "min_p", 0, 0, 1);
  sampling.repetition_penalty =
      readNumber(config, "repetition_penalty", 1, 1e-6, 1e6);
  noteUnusedSettings(config, assets);
}

} // namespace llmc::compiler::text
