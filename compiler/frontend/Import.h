// From what the user names to a graph, its weights and its tokenizer.

#pragma once

#include "compiler/frontend/Weights.h"
#include "compiler/text/TextAssets.h"

#include <mlir/IR/BuiltinOps.h>

#include <filesystem>

namespace llmc::compiler {

struct ImportedModel {
  /// Holds one verified `llm.model`, whose matrices have their stored formats.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// Null for random weights.
  std::unique_ptr<Weights> weights;
  TextAssets text;
  /// Every file that was read, so that no output replaces one.
  std::vector<std::filesystem::path> files;
  /// What the user should know.
  std::vector<std::string> notes;
};

/// Imports a Hugging Face folder, a .gguf file or a .mlir file. For random
/// weights a config is enough. Positions are divided by `ropeScale`. Throws
/// `Error`.
ImportedModel importModel(mlir::MLIRContext &context,
                          const std::filesystem::path &path, bool randomWeights,
                          std::optional<double> ropeScale = {});

/// Only the graph that `importModel` would give. If a folder's weights cannot
/// be opened, the config has to say what their formats are.
ImportedModel importShapes(mlir::MLIRContext &context,
                           const std::filesystem::path &path,
                           bool randomWeights, std::optional<double> ropeScale);

} // namespace llmc::compiler
