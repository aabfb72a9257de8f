// Imports what a checkpoint says about text: tokenizer, stops and sampling.

#pragma once

#include "runtime/schema/artifact_generated.h"

#include <nlohmann/json_fwd.hpp>

#include <filesystem>
#include <string>
#include <vector>

namespace llmc::compiler {

struct TextAssets {
  /// The flatbuffer of text.fbs; empty if the checkpoint has no tokenizer.
  std::vector<uint8_t> tokenizer;
  /// The highest id of the tokenizer plus one; 0 if there is none.
  uint32_t tokenCount = 0;
  std::vector<int32_t> stopTokens;
  schema::SamplingT sampling;
  /// The files that were read.
  std::vector<std::filesystem::path> files;
  /// What the user should know.
  std::vector<std::string> notes;
};

/// From a Hugging Face folder. Throws `Error`.
TextAssets importTextFromFolder(const std::filesystem::path &folder);

/// From a GGUF file's keys and values, as one flat JSON object whose strings
/// hold the file's bytes. Throws `Error`.
TextAssets importTextFromGguf(const nlohmann::json &metadata);

} // namespace llmc::compiler
