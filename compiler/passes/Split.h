// How a model is dealt out to devices.

#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace llmc::compiler {

/// The layers run in *stages*, one after another, and the *ranks* of a stage
/// share each of its layers. A card's *slot* is `stage * ranks + rank`. The
/// host, if it has a part, has the slot after the cards'.
struct Split {
  int64_t ranks = 1;
  /// The layers of each stage; empty for one stage with all.
  std::vector<int64_t> stageLayers;
  /// For each card, its weight in dividing its stage's matrices; empty for
  /// equal parts.
  std::vector<double> shares;

  /// The host runs the embedding, then so many layers ahead of the first stage,
  /// and the first so many mixtures of the other layers.
  bool hostEmbedding = false;
  int64_t hostLayers = 0, hostMixtures = 0;

  int64_t getStages() const {
    return std::max<int64_t>(std::ssize(stageLayers), 1);
  }
  int64_t getCards() const { return getStages() * ranks; }
  bool usesHost() const { return hostEmbedding || hostLayers || hostMixtures; }
  int64_t getSlots() const { return getCards() + usesHost(); }

  auto operator<=>(const Split &) const = default;
};

} // namespace llmc::compiler
