// Qwen2 and 2.5, which bias Q, K and V, and Qwen3, which normalizes Q and K.

#include "compiler/frontend/families/Decoder.h"

namespace llmc::compiler {

constexpr int64_t defaultContext = 32'768;

/// Configs give a window whether or not any layer uses it.
static bool enablesWindow(Config &config) {
  if (!config.getFlag({"use_sliding_window"}, false))
    return false;
  const nlohmann::json *firstSliding = config.find({"max_window_layers"});
  return !firstSliding || !firstSliding->is_number() ||
         *firstSliding < config.getCount({"num_hidden_layers"}, maxLayers);
}

void buildQwen2(Config &config, GraphBuilder &graph) {
  buildDecoder(config, graph,
               {.defaultContext = defaultContext,
                .enablesWindow = enablesWindow(config),
                .queryKeyValueBias = true});
}

void buildQwen3(Config &config, GraphBuilder &graph) {
  bool attentionBias = config.getFlag({"attention_bias"}, false);
  buildDecoder(config, graph,
               {.defaultContext = defaultContext,
                .defaultHeadSize = 128,
                .enablesWindow = enablesWindow(config),
                .queryKeyValueBias = attentionBias,
                .attentionOutputBias = attentionBias,
                .queryKeyNorm = true});
}

} // namespace llmc::compiler
