// Takes permutations out of matrices, and makes their inputs in the right
// order instead.
//
// An input that comes from other matrices, as `down`'s does from gate and up,
// needs only their rows reordered. One that comes from a norm is gathered by
// the norm's kernel. Only what is left takes a kernel of its own.

#include "compiler/passes/ColumnSources.h"
#include "compiler/passes/Passes.h"
#include "compiler/passes/WeightEdits.h"

#include <llvm/ADT/MapVector.h>

using namespace mlir;
using namespace llmc;
using namespace llmc::compiler;

static bool isIdentity(ArrayRef<int32_t> order, int64_t columns) {
  return llvm::all_of(llvm::enumerate(order), [&](auto entry) {
    return std::cmp_equal(entry.value(), entry.index() % columns);
  });
}

static Value gather(Value rows, Value columns) {
  OpBuilder builder(rows.getContext());
  builder.setInsertionPointAfterValue(rows);
  return kernel::PermuteOp::create(builder, rows.getLoc(), rows, columns,
                                   nullptr);
}

static void fold(kernel::PermuteOp permute, ArrayRef<int32_t> order) {
  int64_t width = llm::getWidth(permute);
  ColumnSources sources(permute.getInputMutable(), width);
  auto getValue = [](OpOperand *use) { return use->get(); };
  auto isVector = [](OpOperand *use) {
    return llm::isVector(use->get().getType());
  };
  // Two gathers would cost more than this one, and the experts share vectors.
  if (!llvm::all_equal(llvm::map_range(sources.rows, getValue)) ||
      (std::ssize(order) > width && llvm::any_of(sources.weights, isVector)))
    return;

  for (OpOperand *use : sources.weights)
    reorderRows(*use, order);
  for (OpOperand *use : sources.rows)
    use->set(gather(use->get(), permute.getColumns()));
  permute.replaceAllUsesWith(permute.getInput());
  permute.erase();
}

static void foldIn(llm::ModelOp model) {
  // Matrices that were quantized on one input, as Q, K and V are, agree.
  llvm::MapVector<std::pair<Value, ArrayRef<int32_t>>, Value> permutes;
  model.walk([&](llm::LinearOp linear) {
    llm::MatrixType type = linear.getWeight().getType();
    ArrayRef<int32_t> order = type.getFormat().getPermutation();
    if (order.empty())
      return;
    takeWeight(linear.getWeightMutable())
        .getResult()
        .setType(type.withFormat(type.getFormat().withPermutation({})));
    if (isIdentity(order, type.getColumns()))
      return;
    Value &permuted = permutes[{linear.getInput(), order}];
    if (!permuted)
      permuted = gather(linear.getInput(),
                        makeConstant(model.getBody().front(), order));
    linear.getInputMutable().assign(permuted);
  });
  for (auto [key, permuted] : permutes)
    fold(permuted.getDefiningOp<kernel::PermuteOp>(), key.second);
}

LogicalResult compiler::foldPermutations(ModuleOp module, const PassOptions &) {
  llvm::for_each(module.getOps<llm::ModelOp>(), foldIn);
  return success();
}
