// Gives float matrices an integer format. The packer does the arithmetic.

#include "compiler/passes/Passes.h"

using namespace mlir;
using namespace llmc;

/// The matrices of the last linear ops before the logits.
static DenseSet<Value> findHeads(llm::ModelOp model) {
  DenseSet<Value> heads;
  SetVector<Operation *> reached;
  reached.insert(model.getBody().front().getTerminator());
  for (size_t i = 0; i < reached.size(); ++i) {
    if (auto linear = dyn_cast<llm::LinearOp>(reached[i]))
      heads.insert(linear.getWeight());
    else
      for (Value operand : reached[i]->getOperands())
        reached.insert(operand.getDefiningOp());
  }
  return heads;
}

static bool isLookedUpBy(Value matrix, llm::InputKind kind) {
  return llvm::any_of(matrix.getUsers(), [&](Operation *user) {
    auto embed = dyn_cast<llm::EmbedOp>(user);
    return embed &&
           embed.getIndices().getDefiningOp<llm::InputOp>().getKind() == kind;
  });
}

/// Whether `user` multiplies a layer norm's output, after its gain and bias.
static bool followsLayerNorm(Operation *user) {
  if (!isa<llm::LinearOp>(user))
    return false;
  Operation *source = user->getOperand(0).getDefiningOp();
  while (isa<llm::AddOp, llm::MulOp>(source))
    source = source->getOperand(0).getDefiningOp();
  auto norm = dyn_cast<llm::NormOp>(source);
  return norm && norm.getKind() == llm::NormKind::Layer;
}

LogicalResult compiler::quantizeWeights(ModuleOp module,
                                        const PassOptions &options) {
  if (options.quantBits == 0)
    return success();
  Builder builder(module.getContext());
  auto getFormat = [&](unsigned bits, int64_t group) {
    return llm::QuantAttr::get(
        builder.getIntegerType(bits, /*isSigned=*/true),
        builder.getAttr<llm::FactorAttr>(builder.getF16Type(), 1, group));
  };

  for (llm::ModelOp model : module.getOps<llm::ModelOp>()) {
    DenseSet<Value> heads = findHeads(model);
    for (llm::WeightOp weight : model.getOps<llm::WeightOp>()) {
      auto type = dyn_cast<llm::MatrixType>(weight.getType());
      // A table of positions is small, and a step reads one row of it.
      if (!type || isLookedUpBy(weight, llm::InputKind::Positions))
        continue;
      if (!type.getFormat().isPlain())
        return weight.emitError()
               << "--quant takes float weights, but " << weight.getName()
               << " is already quantized; compile it without --quant";
      // GPT-2's last layer norm puts out channels hundreds of times the size
      // of the rest, so an 8-bit head would lose far more than int8 promises.
      if (options.quantBits == 8 && heads.contains(weight) &&
          llvm::any_of(weight->getUsers(), followsLayerNorm))
        continue;
      // Errors in the head reach the logits undamped.
      bool isSensitive = heads.contains(weight) ||
                         isLookedUpBy(weight, llm::InputKind::Tokens);
      llm::QuantAttr format =
          isSensitive ? getFormat(8, kernel::blockSize)
                      : getFormat(options.quantBits, options.quantGroup);
      weight.getResult().setType(
          llm::MatrixType::get(type.getRows(), type.getColumns(), format));
    }
  }
  return success();
}
