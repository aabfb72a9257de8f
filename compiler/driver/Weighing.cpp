// Adds up the weights and caches of each layer, in a target's layouts.

#include "compiler/driver/Weighing.h"

#include "compiler/layout/CacheFormats.h"
#include "compiler/layout/ValueLayout.h"
#include "compiler/passes/Layers.h"

using namespace mlir;
using namespace llmc;
using namespace llmc::compiler;

static double weigh(Value weight, const Generator &generator) {
  Type type = weight.getType();
  if (auto matrix = dyn_cast<llm::MatrixType>(type))
    type = matrix.withLayout(generator.chooseLayout(matrix.getFormat()));
  return getStorageBytes(type);
}

Weighing::Weighing(llm::ModelOp model, const Generator &generator) {
  // What several ops use counts with the first.
  DenseSet<Value> seen;
  auto weighOperands = [&](Operation *root) {
    double bytes = 0;
    root->walk([&](Operation *op) {
      for (Value operand : op->getOperands())
        if (operand.getDefiningOp<llm::WeightOp>() &&
            seen.insert(operand).second)
          bytes += weigh(operand, generator);
    });
    return bytes;
  };
  auto addCache = [&](Layer &layer, llm::AttentionOp attention, Value rows,
                      kernel::CacheRole role) {
    if (seen.insert(rows).second)
      layer.caches.emplace_back(
          llm::getWidth(rows) * getCacheBits(attention.getCache(), role) / 8.0,
          attention.getWindow().value_or(UINT64_MAX));
  };

  Layers found = findLayers(model);
  for (Operation *op : found.embedding) {
    double bytes = weighOperands(op);
    embedding += bytes;
    if (auto embed = dyn_cast<llm::EmbedOp>(op);
        embed &&
        llvm::any_of(embed.getTable().getUsers(), llvm::IsaPred<llm::LinearOp>))
      tied += bytes;
  }
  for (const Layers::Ops &ops : found.layers) {
    Layer &layer = layers.emplace_back();
    for (Operation *op : ops) {
      if (isa<llm::MixtureOp>(op))
        layer.mixtures.push_back(weighOperands(op));
      else
        layer.weights += weighOperands(op);
      if (auto attention = dyn_cast<llm::AttentionOp>(op)) {
        addCache(layer, attention, attention.getKey(), kernel::CacheRole::Keys);
        addCache(layer, attention, attention.getValue(),
                 kernel::CacheRole::Values);
      }
    }
  }
}

double Weighing::Layer::getCacheBytes(uint32_t context) const {
  double bytes = 0;
  for (auto [tokenBytes, window] : caches)
    bytes += tokenBytes * std::min<uint64_t>(context, window);
  return bytes;
}

double Weighing::getTotal(uint32_t context, uint32_t sequences) const {
  double bytes = embedding;
  for (const Layer &layer : layers)
    bytes += llvm::sum_of(layer.mixtures, layer.weights) +
             sequences * layer.getCacheBytes(context);
  return bytes;
}
