// Walks back from the logits.

#include "compiler/passes/Heads.h"

using namespace mlir;
using namespace llmc;

SmallVector<llm::LinearOp> compiler::findHeads(Block &graph) {
  SmallVector<llm::LinearOp> heads;
  SetVector<Operation *> reached;
  reached.insert(graph.getTerminator());
  for (size_t i = 0; i < reached.size(); ++i) {
    if (auto linear = dyn_cast<llm::LinearOp>(reached[i]))
      heads.push_back(linear);
    else
      for (Value operand : reached[i]->getOperands())
        reached.insert(operand.getDefiningOp());
  }
  return heads;
}

bool compiler::meetsOutliers(llm::LinearOp head) {
  Operation *source = head.getInput().getDefiningOp();
  while (isa<llm::AddOp, llm::MulOp>(source))
    source = source->getOperand(0).getDefiningOp();
  auto norm = dyn_cast<llm::NormOp>(source);
  return norm && norm.getKind() == llm::NormKind::Layer;
}
