// The flags that `compile`, `plan` and `tune` share.

#pragma once

#include "compiler/driver/Compile.h"

namespace CLI {
class App;
} // namespace CLI

namespace llmc::tools {

class CompileFlags {
public:
  /// Those that decide which products a model has.
  void addModelTo(CLI::App &command);
  void addAllTo(CLI::App &command);

  /// Without the sizes of this machine's cards.
  compiler::CompileOptions translateModel() const;
  compiler::CompileOptions translate() const;
  compiler::CompileOptions translateForPlan() const;

  /// What needs no translating.
  compiler::CompileOptions options;
  std::string schedules;

private:
  void addMemoryTo(CLI::App &command);
  compiler::Cards readCards() const;

  std::vector<std::string> targetNames;
  std::string quant, activations, cache, weights, emit;
  std::optional<std::string> vram, reserve;
  int64_t ranks = 1;
  std::optional<int64_t> stages;
};

} // namespace llmc::tools
