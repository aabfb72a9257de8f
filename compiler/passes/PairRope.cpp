// Reorders query and key weights so that RoPE turns adjacent columns.
//
// A score does not depend on the order of a head's dimensions, as long as query
// and key agree. With the two columns of a pair side by side, the rotation
// needs nothing beyond one small vector, and so fits in any epilogue.

#include "compiler/passes/Passes.h"

using namespace mlir;
using namespace llmc;

/// Finds the uses of weights that decide the order of the columns of `use`.
/// Fails if reordering them would change anything else.
static LogicalResult findSources(OpOperand &use, uint64_t headSize,
                                 SmallVector<OpOperand *> &sources) {
  SmallVector<OpOperand *> work = {&use};
  while (!work.empty()) {
    OpOperand *next = work.pop_back_val();
    Operation *op = next->get().getDefiningOp();
    auto weight = dyn_cast<llm::WeightOp>(op);
    auto norm = dyn_cast<llm::NormOp>(op);
    if (weight && !weight.getPaired())
      sources.push_back(next);
    else if (auto linear = dyn_cast<llm::LinearOp>(op);
             linear && op->hasOneUse())
      work.push_back(&linear.getWeightMutable());
    else if (op->hasOneUse() &&
             (isa<llm::AddOp, llm::MulOp, llm::ActivationOp>(op) ||
              (norm && norm.getSpan() % headSize == 0)))
      llvm::append_range(work, llvm::make_pointer_range(op->getOpOperands()));
    else
      return failure();
  }
  return success();
}

static void pairInputs(llm::AttentionOp attention) {
  auto query = attention.getQuery().getDefiningOp<llm::RopeOp>();
  auto key = attention.getKey().getDefiningOp<llm::RopeOp>();
  if (!query || !key ||
      query.getFrequencies().size() != key.getFrequencies().size())
    return;

  SmallVector<OpOperand *> sources;
  for (llm::RopeOp rope : {query, key})
    if (rope.getPairing() != llm::Pairing::Halves || !rope->hasOneUse() ||
        rope.getHeadSize() != attention.getHeadSize() ||
        failed(
            findSources(rope.getInputMutable(), rope.getHeadSize(), sources)))
      return;

  int64_t headSize = attention.getHeadSize();
  int64_t rotary = 2 * query.getFrequencies().size();
  for (OpOperand *source : sources) {
    // Other users keep the order that they have.
    Operation *original = source->get().getDefiningOp();
    auto weight = cast<llm::WeightOp>(OpBuilder(original).clone(*original));
    weight.setPaired(ArrayRef{headSize, rotary});
    source->set(weight);
    if (original->use_empty())
      original->erase();
  }
  query.setPairing(llm::Pairing::Adjacent);
  key.setPairing(llm::Pairing::Adjacent);
}

LogicalResult compiler::pairRope(ModuleOp module, const PassOptions &) {
  module.walk(pairInputs);
  return success();
}
