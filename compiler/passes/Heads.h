// Finds the linear ops that make the logits. Their errors are not damped by
// anything, so passes treat them with more care.

#pragma once

#include "dialects/llm/Llm.h"

namespace llmc::compiler {

/// The last linear ops before the end of `graph`.
llvm::SmallVector<llm::LinearOp> findHeads(mlir::Block &graph);

/// Whether the head's input is likely to have channels hundreds of times the
/// size of the rest, as GPT-2's last layer norm makes.
bool meetsOutliers(llm::LinearOp head);

/// Marks an `llm.linear` whose activations are not quantized: an outlier would
/// leave the rest of its block of int8 only a few codes.
inline constexpr llvm::StringLiteral keepsFloats = "kernel.keeps_floats";

} // namespace llmc::compiler
