// Drops the rows that need no logits as early as possible: right after the last
// attention, since nothing later reaches the cache.

#include "compiler/passes/Passes.h"

using namespace mlir;
using namespace llmc;

static void selectRowsIn(llm::ModelOp model) {
  Block &body = model.getBody().front();
  // Ops that read the step's arrays see every token, and so do their inputs.
  DenseSet<Operation *> seesAll;
  for (Operation &op : llvm::reverse(body))
    if (isa<llm::AttentionOp, llm::RopeOp, llm::EmbedOp>(op) ||
        llvm::any_of(op.getUsers(),
                     [&](Operation *user) { return seesAll.contains(user); }))
      seesAll.insert(&op);

  auto builder = OpBuilder::atBlockBegin(&body);
  Value rows = kernel::StepOp::create(builder, model.getLoc(),
                                      kernel::StepArray::LogitRows);
  for (Operation &op : body) {
    if (seesAll.contains(&op))
      continue;
    builder.setInsertionPoint(&op);
    for (OpOperand &use : op.getOpOperands())
      if (llm::isRows(use.get().getType()) &&
          seesAll.contains(use.get().getDefiningOp()))
        use.set(
            kernel::SelectOp::create(builder, op.getLoc(), use.get(), rows));
  }
}

LogicalResult compiler::selectRows(ModuleOp module, const PassOptions &) {
  module.walk(selectRowsIn);
  return success();
}
