// The decoder that Llama introduced: RMS norms, RoPE and a gated MLP.

#pragma once

#include "compiler/frontend/families/Family.h"

namespace llmc::compiler {

/// What sets one such family apart.
struct DecoderOptions {
  /// For a config that gives no context length.
  int64_t defaultContext;
  /// For a config.json that gives none. Otherwise heads share the width.
  std::optional<int64_t> defaultHeadSize;
  /// See `requireFullAttention`.
  std::optional<bool> enablesWindow;
  bool queryKeyValueBias = false;
  bool attentionOutputBias = false;
  bool mlpBias = false;
  /// Whether each head of the queries and keys is normalized before RoPE.
  bool queryKeyNorm = false;
  llm::Pairing pairing = llm::Pairing::Halves;
};

void buildDecoder(Config &config, GraphBuilder &graph,
                  const DecoderOptions &options);

} // namespace llmc::compiler
