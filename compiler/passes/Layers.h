// Finds the layers of a graph, which does not name them.

#pragma once

#include "dialects/llm/Llm.h"

namespace llmc::compiler {

/// The ops that work on rows, in order. Weights are among their operands, or
/// those of the ops within them.
struct Layers {
  using Ops = llvm::SmallVector<mlir::Operation *, 0>;

  /// What comes before the first layer.
  Ops embedding;
  /// At least one. The head and the output count with the last.
  llvm::SmallVector<Ops> layers;
};

/// A layer starts at the last point before an attention where only one value is
/// live, so that little has to cross from one device to the next.
Layers findLayers(llm::ModelOp model);

} // namespace llmc::compiler
