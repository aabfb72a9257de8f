// Deals the layers out to the host and the stages.

#include "compiler/passes/Placement.h"

using namespace mlir;
using namespace llmc;
using namespace llmc::compiler;

/// A slice of a tied head would be a second copy of that part of the table.
static void keepTiedHeads(Placement &placement, ArrayRef<Operation *> lookups) {
  for (Operation *embed :
       llvm::make_filter_range(lookups, llvm::IsaPred<llm::EmbedOp>)) {
    Group home = placement.lookup(embed);
    for (Operation *user : embed->getOperand(0).getUsers())
      if (Group &group = placement[user]; group.first == home.first)
        group = home;
  }
}

FailureOr<Placement> compiler::placeOps(llm::ModelOp model,
                                        const Split &split) {
  auto [embedding, layers] = findLayers(model);
  std::vector<int64_t> stageLayers = split.stageLayers;
  if (stageLayers.empty())
    stageLayers = {std::ssize(layers) - split.hostLayers};
  if (*llvm::min_element(stageLayers) < 1 ||
      llvm::sum_of(stageLayers, split.hostLayers) != std::ssize(layers))
    return model.emitError() << "the stages must each have some of the "
                             << layers.size() << " layers, and leave none";

  Placement placement;
  Group host = {split.getCards()};
  for (Operation *op : embedding)
    placement[op] = split.hostEmbedding || split.hostLayers ? host : Group{0};
  const Layers::Ops *layer = layers.begin();
  auto deal = [&](int64_t count, Group group) {
    for (; count > 0; --count)
      for (Operation *op : *layer++)
        placement[op] = group;
  };
  deal(split.hostLayers, host);
  for (auto [stage, count] : llvm::enumerate(stageLayers))
    deal(count, {static_cast<int64_t>(stage) * split.ranks, split.ranks});

  int64_t mixturesLeft = split.hostMixtures;
  for (auto &[op, group] : placement)
    if (isa<llm::MixtureOp>(op) && group.first != host.first &&
        mixturesLeft-- > 0)
      group = host;
  keepTiedHeads(placement, embedding);
  // One device gives the logits.
  placement.back().second.size = 1;
  return placement;
}
