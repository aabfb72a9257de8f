// Counts the live rows after each op.

#include "compiler/passes/Layers.h"

using namespace mlir;
using namespace llmc;

compiler::Layers compiler::findLayers(llm::ModelOp model) {
  Layers::Ops ops;
  DenseMap<Value, int64_t> usesLeft;
  SmallVector<size_t> starts;
  size_t narrowest = 0;
  for (Operation &op : model.getOps()) {
    bool givesRows = llvm::any_of(op.getResultTypes(), llm::isRows);
    if (!givesRows && !isa<llm::OutputOp>(op))
      continue;
    if (usesLeft.size() == 1)
      narrowest = ops.size();
    if (isa<llm::AttentionOp>(op) && !llvm::is_contained(starts, narrowest))
      starts.push_back(narrowest);

    ops.push_back(&op);
    for (Value operand : op.getOperands())
      if (llm::isRows(operand.getType()) && --usesLeft[operand] == 0)
        usesLeft.erase(operand);
    if (givesRows && !op.use_empty())
      usesLeft[op.getResult(0)] = op.getResult(0).getNumUses();
  }
  // Only a lookup can come first.
  if (starts.empty())
    starts.push_back(1);
  starts.push_back(ops.size());

  Layers found = {.embedding = {ops.begin(), ops.begin() + starts.front()}};
  for (auto [start, end] : llvm::zip(starts, llvm::drop_begin(starts)))
    found.layers.emplace_back(ops.begin() + start, ops.begin() + end);
  return found;
}
