// Reorders query and key weights so that RoPE turns adjacent columns.
//
// A score does not depend on the order of a head's dimensions, as long as query
// and key agree. With the two columns of a pair side by side, the rotation
// needs nothing beyond one small vector, and so fits in any epilogue.

#include "compiler/passes/ColumnSources.h"
#include "compiler/passes/Passes.h"
#include "compiler/passes/WeightEdits.h"

using namespace mlir;
using namespace llmc;
using namespace llmc::compiler;

static void pairRows(OpOperand &use, int64_t headSize, int64_t rotary) {
  if (auto weight = use.get().getDefiningOp<llm::WeightOp>();
      weight && !weight.getPaired())
    return takeWeight(use).setPaired(ArrayRef{headSize, rotary});
  auto matrix = dyn_cast<llm::MatrixType>(use.get().getType());
  SmallVector<int32_t> order(matrix ? matrix.getRows()
                                    : llm::getWidth(use.get()));
  for (auto [row, source] : llvm::enumerate(order))
    source = llm::getPairedSource(row, headSize, rotary);
  reorderRows(use, order);
}

static void pairInputs(llm::AttentionOp attention) {
  auto query = attention.getQuery().getDefiningOp<llm::RopeOp>();
  auto key = attention.getKey().getDefiningOp<llm::RopeOp>();
  if (!query || !key ||
      query.getFrequencies().size() != key.getFrequencies().size())
    return;

  SmallVector<OpOperand *> weights;
  for (llm::RopeOp rope : {query, key}) {
    ColumnSources sources(rope.getInputMutable(), rope.getHeadSize());
    if (rope.getPairing() != llm::Pairing::Halves || !rope->hasOneUse() ||
        rope.getHeadSize() != attention.getHeadSize() || !sources.rows.empty())
      return;
    weights.append(sources.weights);
  }
  for (OpOperand *use : weights)
    pairRows(*use, attention.getHeadSize(), 2 * query.getFrequencies().size());
  query.setPairing(llm::Pairing::Adjacent);
  key.setPairing(llm::Pairing::Adjacent);
}

LogicalResult compiler::pairRope(ModuleOp module, const PassOptions &) {
  module.walk(pairInputs);
  return success();
}
