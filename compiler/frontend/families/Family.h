// The model families, and the settings that they all spell alike.

#pragma once

#include "compiler/frontend/families/GraphBuilder.h"

namespace llmc::compiler {

struct Family {
  /// config.json's `model_type`, and GGUF's `general.architecture`.
  std::string_view name;
  /// transformers' classes for the model, with its head and without.
  std::array<std::string_view, 2> classes;
  void (*build)(Config &config, GraphBuilder &graph);
};

/// Throws an `Error` that lists the families, if none has this name.
const Family &findFamily(const std::string &name, std::string_view source);

void buildGpt2(Config &config, GraphBuilder &graph);
void buildLlama(Config &config, GraphBuilder &graph);
void buildQwen2(Config &config, GraphBuilder &graph);
void buildQwen3(Config &config, GraphBuilder &graph);

/// The activation that a setting names, in transformers' words.
llm::Activation getActivation(Config &config, Name key, std::string fallback);

/// `width / heads`, for a model that has no setting for the size of a head.
int64_t divideIntoHeads(Config &config, Name headsKey, int64_t width);

/// Refuses a config in which some layer sees less than the whole `context`.
/// transformers' cache applies a window to any family, so one that is given is
/// in use, unless `layer_types` or the family's own switch, `enablesWindow`,
/// says otherwise.
void requireFullAttention(Config &config, int64_t context,
                          std::optional<bool> enablesWindow = {});

} // namespace llmc::compiler
