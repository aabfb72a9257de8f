// Reorders and slices weights for one use, at no cost when the model runs.

#pragma once

#include "dialects/llm/Llm.h"

namespace llmc::compiler {

/// Gives `use` a copy of its weight to change, since others may share it.
llm::WeightOp takeWeight(mlir::OpOperand &use);

/// Makes row `i` of the weight or constant that `use` sees its row `order[i]`.
/// For a stack, `order` may have a list for each expert in turn.
void reorderRows(mlir::OpOperand &use, llvm::ArrayRef<int32_t> order);

/// Makes `use` see only the rows `[begin, end)` of its weight or constant; or
/// only those columns of its matrix.
void keepRows(mlir::OpOperand &use, int64_t begin, int64_t end);
void keepColumns(mlir::OpOperand &use, int64_t begin, int64_t end);

/// A constant at the start of `block`.
mlir::Value makeConstant(mlir::Block &block, llvm::ArrayRef<float> values);
mlir::Value makeConstant(mlir::Block &block, llvm::ArrayRef<int32_t> values);

} // namespace llmc::compiler
