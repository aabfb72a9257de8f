// Computes RoPE frequencies in f32, as transformers does.

#include "compiler/frontend/families/Rope.h"

#include <cmath>
#include <numbers>

namespace llmc::compiler {

constexpr double defaultBase = 10'000;

static std::vector<float> getPowers(float base, int64_t columns, float factor) {
  std::vector<float> frequencies;
  for (int64_t column = 0; column < columns; column += 2) {
    float exponent = static_cast<float>(column) / static_cast<float>(columns);
    frequencies.push_back(1 / std::pow(base, exponent) / factor);
  }
  return frequencies;
}

/// Slows the pairs that turn less than `low` times over the original context,
/// keeps those that turn more than `high` times, and blends in between.
static void scaleAsLlama3(std::vector<float> &frequencies, Config &rope,
                          float original) {
  float factor = rope.getNumber({"factor"});
  float low = rope.getNumber({"low_freq_factor"});
  float high = rope.getNumber({"high_freq_factor"});
  if (high <= low)
    rope.refuse({"high_freq_factor"}, "it must exceed low_freq_factor");
  for (float &frequency : frequencies) {
    float turns = original / (2 * std::numbers::pi_v<float> / frequency);
    float kept = std::clamp((turns - low) / (high - low), 0.0F, 1.0F);
    frequency = (1 - kept) * frequency / factor + kept * frequency;
  }
}

static std::vector<float> readHuggingFace(Config &config, int64_t headSize,
                                          int64_t context) {
  // transformers 4 writes rope_scaling, and 5 writes rope_parameters.
  const nlohmann::json *scaling = config.find({"rope_scaling"});
  Config rope = config.getSection(
      scaling && !scaling->empty() ? "rope_scaling" : "rope_parameters");
  config.require({"partial_rotary_factor"}, 1);
  rope.require({"partial_rotary_factor"}, 1);
  for (std::string_view key : {"full_attention", "mrope_section"})
    if (rope.find({key}))
      rope.refuse({key}, "llmc implements one plain RoPE for all layers");

  Name kindKey = {rope.find({"rope_type"}) ? "rope_type" : "type"};
  std::string kind = rope.getString(kindKey, "default");
  if (kind != "default" && kind != "linear" && kind != "llama3")
    rope.refuse(kindKey, "llmc implements only default, linear and llama3");
  double base = rope.getNumber({"rope_theta"},
                               config.getNumber({"rope_theta"}, defaultBase));
  std::vector<float> frequencies = getPowers(
      base, headSize, kind == "linear" ? rope.getNumber({"factor"}) : 1);
  if (kind == "llama3") {
    // Unlike rope_theta, this setting counts first at the top level.
    Name key = {"original_max_position_embeddings"};
    Config &holder = config.find(key) ? config : rope;
    scaleAsLlama3(frequencies, rope, holder.getCount(key, INT32_MAX, context));
  }
  return frequencies;
}

static std::vector<float> readGguf(Config &config, int64_t headSize) {
  Name kindKey = {.gguf = "rope.scaling.type"};
  std::string kind = config.getString(kindKey, "linear");
  if (kind != "none" && kind != "linear")
    config.refuse(kindKey, "llmc implements only none and linear");
  double factor =
      config.getNumber({.gguf = "rope.scaling.factor"},
                       config.getNumber({.gguf = "rope.scale_linear"}, 1));

  Name columnsKey = {.gguf = "rope.dimension_count"};
  int64_t columns = config.getCount(columnsKey, headSize, headSize);
  if (columns % 2 != 0)
    config.refuse(columnsKey, "RoPE turns an even number of columns");
  return getPowers(config.getNumber({.gguf = "rope.freq_base"}, defaultBase),
                   columns, kind == "linear" ? factor : 1);
}

std::vector<float> getRopeFrequencies(Config &config, int64_t headSize,
                                      int64_t context) {
  return config.isGguf() ? readGguf(config, headSize)
                         : readHuggingFace(config, headSize, context);
}

} // namespace llmc::compiler
