// Llama 1 to 3.x, and models of the same design such as SmolLM2.

#include "compiler/frontend/families/Decoder.h"

namespace llmc::compiler {

void buildLlama(Config &config, GraphBuilder &graph) {
  // Mixtral's GGUF files name this architecture too.
  config.require({.gguf = "expert_count"}, 0);
  config.require({.gguf = "expert_used_count"}, 0);
  config.require({"rope_interleaved"}, false);

  bool attentionBias = config.getFlag({"attention_bias"}, false);
  buildDecoder(config, graph,
               {.defaultContext = 2048,
                .queryKeyValueBias = attentionBias,
                .attentionOutputBias = attentionBias,
                .mlpBias = config.getFlag({"mlp_bias"}, false),
                // GGUF reorders the rows of Q and K to bring pairs together.
                .pairing = config.isGguf() ? llm::Pairing::Adjacent
                                           : llm::Pairing::Halves});
}

} // namespace llmc::compiler
