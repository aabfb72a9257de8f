// Reads the generation settings of a config.json or generation_config.json.

#include "compiler/text/Generation.h"

#include <llvm/ADT/STLExtras.h>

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

/// The settings that would steer transformers but not llmc, each with the value
/// at which it does nothing.
static const Json &getNeutralValues() {
  static const Json values = {{"bad_words_ids", Json::array()},
                              {"begin_suppress_tokens", Json::array()},
                              {"constraints", Json::array()},
                              {"diversity_penalty", 0},
                              {"dola_layers", nullptr},
                              {"encoder_no_repeat_ngram_size", 0},
                              {"encoder_repetition_penalty", 1},
                              {"epsilon_cutoff", 0},
                              {"eta_cutoff", 0},
                              {"exponential_decay_length_penalty", nullptr},
                              {"force_words_ids", Json::array()},
                              {"forced_bos_token_id", nullptr},
                              {"forced_eos_token_id", nullptr},
                              {"guidance_scale", 1},
                              {"max_time", nullptr},
                              {"min_length", 0},
                              {"min_new_tokens", 0},
                              {"no_repeat_ngram_size", 0},
                              {"num_beam_groups", 1},
                              {"num_beams", 1},
                              {"num_return_sequences", 1},
                              {"penalty_alpha", 0},
                              {"remove_invalid_values", false},
                              {"sequence_bias", Json::array()},
                              {"stop_strings", Json::array()},
                              {"suppress_tokens", Json::array()},
                              {"token_healing", false},
                              {"top_h", nullptr},
                              {"typical_p", 1},
                              {"watermarking_config", nullptr}};
  return values;
}

void noteUnusedSetting(std::string_view key, TextAssets &assets) {
  assets.notes.push_back(fmt::format("the checkpoint suggests `{:.60}` for "
                                     "generation, which llmc does not apply",
                                     key));
}

void noteUnknownSettings(const Json &config, TextAssets &assets) {
  // clang-format off
  static constexpr std::string_view accountedFor[] = {
      // Read here.
      "do_sample", "eos_token_id", "min_p", "repetition_penalty", "temperature",
      "top_k", "top_p",
      // The caller gives the prompt and the length.
      "bos_token_id", "decoder_start_token_id", "max_length", "max_new_tokens",
      "pad_token_id",
      // These only tune a beam search, which has its own note.
      "early_stopping", "length_penalty", "low_memory", "renormalize_logits",
      // How transformers computes, and what it returns besides the text.
      "assistant_confidence_threshold", "assistant_lookbehind", "cache_config",
      "cache_implementation", "compile_config", "disable_compile",
      "is_assistant", "max_cache_len", "max_matching_ngram_size",
      "num_assistant_tokens", "num_assistant_tokens_schedule",
      "output_attentions", "output_hidden_states", "output_logits",
      "output_scores", "prefill_chunk_size", "prompt_lookup_num_tokens",
      "return_dict_in_generate", "target_lookbehind", "use_cache",
      // Where the file came from.
      "_commit_hash", "_from_model_config", "transformers_version"};
  // clang-format on
  for (const auto &[key, value] : config.items())
    if (!value.is_null() && !getNeutralValues().contains(key) &&
        !llvm::is_contained(accountedFor, key))
      noteUnusedSetting(key, assets);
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

  for (const auto &[key, neutral] : getNeutralValues().items())
    if (const Json &value = field(config, key);
        !value.is_null() && value != neutral)
      noteUnusedSetting(key, assets);
}

} // namespace llmc::compiler::text
