// Qwen2 and 2.5, which bias Q, K and V, and Qwen3, which normalizes Q and K.

#include "compiler/frontend/families/Decoder.h"

namespace llmc::compiler {

constexpr int64_t defaultContext = 32'768;

/// Configs give a window whether or not any layer uses it.
static void refuseSlidingWindow(Config &config) {
  constexpr std::string_view reason =
      "llmc does not implement sliding-window attention";
  if (const nlohmann::json *types = config.find({"layer_types"})) {
    if (llvm::any_of(*types, [](const nlohmann::json &type) {
          return type != "full_attention";
        }))
      config.refuse({"layer_types"}, reason);
  } else if (config.getFlag({"use_sliding_window"}, false)) {
    const nlohmann::json *firstSliding = config.find({"max_window_layers"});
    if (!firstSliding || !firstSliding->is_number() ||
        *firstSliding < config.getCount({"num_hidden_layers"}, maxLayers))
      config.refuse({"use_sliding_window"}, reason);
  }
}

void buildQwen2(Config &config, GraphBuilder &graph) {
  refuseSlidingWindow(config);
  buildDecoder(config, graph,
               {.defaultContext = defaultContext, .queryKeyValueBias = true});
}

void buildQwen3(Config &config, GraphBuilder &graph) {
  refuseSlidingWindow(config);
  bool attentionBias = config.getFlag({"attention_bias"}, false);
  buildDecoder(config, graph,
               {.defaultContext = defaultContext,
                .defaultHeadSize = 128,
                .queryKeyValueBias = attentionBias,
                .attentionOutputBias = attentionBias,
                .queryKeyNorm = true});
}

} // namespace llmc::compiler
