// Walks back through the ops that treat all columns alike.

#include "compiler/passes/ColumnSources.h"

#include <llvm/ADT/MapVector.h>

using namespace mlir;

namespace llmc::compiler {

static bool treatsColumnsAlike(Operation *op, int64_t period) {
  if (auto norm = dyn_cast_if_present<llm::NormOp>(op))
    return norm.getSpan() % period == 0;
  return isa_and_present<llm::AddOp, llm::MulOp, llm::ActivationOp>(op);
}

ColumnSources::ColumnSources(OpOperand &use, int64_t period) {
  // An op may change once all of its uses have been reached.
  llvm::MapVector<Value, SmallVector<OpOperand *>> reached;
  SmallVector<OpOperand *> work = {&use};
  while (!work.empty()) {
    OpOperand *next = work.pop_back_val();
    Value value = next->get();
    if (llm::getWidth(value) == 1)
      continue;
    if (!llm::isRows(value.getType())) {
      weights.push_back(next);
      continue;
    }
    SmallVector<OpOperand *> &uses = reached[value];
    uses.push_back(next);
    auto linear = value.getDefiningOp<llm::LinearOp>();
    Operation *op = value.getDefiningOp();
    if (!value.hasNUses(uses.size()) ||
        !(linear || treatsColumnsAlike(op, period)))
      continue;
    uses.clear();
    if (linear)
      weights.push_back(&linear.getWeightMutable());
    else
      llvm::append_range(work, llvm::make_pointer_range(op->getOpOperands()));
  }
  for (const auto &[value, uses] : reached)
    rows.append(uses);
}

} // namespace llmc::compiler
