// Reads a publisher's stop tokens and sampling defaults. Throws `Error`.

#pragma once

#include "compiler/text/Fields.h"
#include "compiler/text/TextAssets.h"

namespace llmc::compiler::text {

/// Keeps the list sorted and free of repeats. A negative id stands for none.
void addStopToken(int64_t id, TextAssets &assets);

/// Adds the `eos_token_id` of a config.json or generation_config.json.
void readStopTokens(const Json &config, TextAssets &assets);

/// Reads the sampling of such a file as transformers does, and notes those of
/// its settings that llmc is known not to apply.
void readSampling(const Json &config, TextAssets &assets);

/// Notes the other keys of a generation_config.json, unless they are harmless.
void noteUnknownSettings(const Json &config, TextAssets &assets);

/// Tells the user that llmc does not apply the setting `key`.
void noteUnusedSetting(std::string_view key, TextAssets &assets);

} // namespace llmc::compiler::text
