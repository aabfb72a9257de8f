// Copies each graph for each size of step. The copies share the weights.

#include "compiler/passes/Passes.h"

using namespace mlir;
using namespace llmc;

static void specializeEntry(kernel::EntryOp graph, ArrayRef<int64_t> limits,
                            int64_t sizedRows) {
  // A long prompt mostly wants one row of logits, so the two sizes vary apart.
  OpBuilder builder(graph);
  for (auto [index, tokens] : llvm::enumerate(limits)) {
    for (int64_t logitRows : limits.take_front(index + 1)) {
      auto entry = cast<kernel::EntryOp>(builder.clone(*graph));
      entry.setMaxTokens(tokens);
      entry.setMaxLogitRows(logitRows);
      if (sizedRows && sizedRows <= logitRows)
        break;
    }
  }
  graph.erase();
}

LogicalResult compiler::specialize(ModuleOp module,
                                   const PassOptions &options) {
  Conventions conventions = options.generator->getConventions();
  SmallVector<int64_t> limits = conventions.decodeBuckets;
  // These differ from the last entry in their schedules, not in their buffers.
  if (!options.sizedSequences)
    limits.append(conventions.prefillBuckets);
  limits.push_back(0);
  for (auto graph :
       llvm::make_early_inc_range(module.getOps<kernel::EntryOp>()))
    specializeEntry(graph, limits, options.sizedSequences);
  return success();
}
