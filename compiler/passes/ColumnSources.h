// Finds what decides the order of a value's columns, so that a pass can reorder
// them at their source and at no cost.

#pragma once

#include "dialects/llm/Llm.h"

namespace llmc::compiler {

/// Reordering all of these alike reorders one use, and changes nothing else.
struct ColumnSources {
  /// Columns will move only within runs of `period`.
  ColumnSources(mlir::OpOperand &use, int64_t period);

  /// Uses of weights and constants, whose rows or elements would move.
  llvm::SmallVector<mlir::OpOperand *> weights;
  /// Uses of rows that must stay as they are for others, or cannot be traced.
  llvm::SmallVector<mlir::OpOperand *> rows;
};

} // namespace llmc::compiler
