// Each command as a function of plain options, apart from their parsing.

#pragma once

#include "tools/commands/Tokens.h"

#include <optional>
#include <string>

namespace llmc::tools {

/// Of every command that runs a model. 0 takes the command's default.
struct LoadOptions {
  std::string file;
  std::string device;
  uint32_t threads = 0;
  uint32_t context = 0;
  uint32_t sequences = 0;
  uint32_t batch = 0;
  /// In seconds.
  uint32_t rankTimeout = 30;
};

/// Of a command that runs a model, in one session that `mpirun`'s ranks share.
struct ModelOptions {
  LoadOptions load;
};

struct PromptOptions {
  std::string text;
  /// Where to read the text instead, if not empty.
  std::string file;
  bool literal = false;
};

struct RunOptions : ModelOptions {
  PromptOptions prompt;
  /// The prompt instead, if not empty.
  Tokens tokens;
  uint32_t count = 256;
  bool ignoreStop = false;
  bool noEcho = false;
  // These default to the artifact's.
  std::optional<float> temperature, topP, minP, repetitionPenalty;
  std::optional<uint32_t> topK;
  float presencePenalty = 0;
  float frequencyPenalty = 0;
  std::optional<uint64_t> seed;
};
void generate(const RunOptions &options);

struct EvalOptions : ModelOptions {
  std::vector<Tokens> sequences;
  std::string logitsFile;
  std::string textFile;
  uint32_t chunks = UINT32_MAX;
  bool json = false;
};
void writeLogits(const EvalOptions &options);
void measurePerplexity(const EvalOptions &options);

struct TokenizeOptions {
  std::string file;
  PromptOptions prompt;
};
void tokenize(const TokenizeOptions &options);

struct BenchOptions : ModelOptions {
  std::optional<uint32_t> prefill, decode;
  uint32_t depth = 0;
  uint32_t repetitions = 5;
  bool profile = false;
  std::string traceFile;
  bool json = false;
};
void bench(const BenchOptions &options);

struct InspectOptions {
  std::string file;
  std::string extractTo;
  bool json = false;
};
void inspect(const InspectOptions &options);

struct DoctorOptions {
  /// The file may be left out.
  LoadOptions load;
  std::string root = "/";
  bool json = false;
};
void doctor(const DoctorOptions &options);

} // namespace llmc::tools
