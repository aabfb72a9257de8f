// Marks the heads that must keep float activations, while the graph is whole.
// On a device that gives no logits, nothing else would tell a head's slice from
// any other product.

#include "compiler/passes/Heads.h"
#include "compiler/passes/Passes.h"

using namespace mlir;
using namespace llmc;

LogicalResult compiler::markHeads(ModuleOp module, const PassOptions &) {
  for (auto model : module.getOps<llm::ModelOp>())
    for (llm::LinearOp head : findHeads(model.getBody().front()))
      if (meetsOutliers(head))
        head->setDiscardableAttr(keepsFloats, UnitAttr::get(head.getContext()));
  return success();
}
