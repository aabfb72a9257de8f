// Reads a publisher's stop tokens and sampling defaults. Throws `Error`.

#pragma once

#include "compiler/text/Fields.h"
#include "compiler/text/TextAssets.h"

namespace llmc::compiler::text {

/// Keeps the list sorted and free of repeats. A negative id stands for none.
void addStopToken(int64_t id, TextAssets &assets);

/// Adds the `eos_token_id` of a config.json or generation_config.json.
void readStopTokens(const Json &config, TextAssets &assets);

/// Reads the sampling of such a file as transformers does.
void readSampling(const Json &config, TextAssets &assets);

} // namespace llmc::compiler::text
