// Tells which devices run each op.

#pragma once

#include "compiler/passes/Layers.h"
#include "compiler/passes/Split.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/Sequence.h>

namespace llmc::compiler {

/// Adjacent slots: the ranks of a stage, or one device.
struct Group {
  int64_t first, size = 1;

  auto slots() const { return llvm::seq(first, first + size); }
};

/// Has the ops that work on rows, in the graph's order.
using Placement = llvm::MapVector<mlir::Operation *, Group>;

/// Fails with a diagnostic if `split` does not have the model's layers.
llvm::FailureOr<Placement> placeOps(llm::ModelOp model, const Split &split);

} // namespace llmc::compiler
