// Proposes how to deal a model out to its devices.

#pragma once

#include "compiler/driver/MemoryPlan.h"
#include "compiler/driver/Weighing.h"

namespace llmc::compiler {

/// Lowering a model is too slow to try every split. So this predicts each
/// card's load from a weighing, and learns the rest from the splits that were
/// lowered. Whether one fits is never its decision.
class Balancer {
public:
  /// `budgets` has the bytes that each card may allocate, by slot. There must
  /// be a layer for each stage. With `mayOffload`, the host takes the least
  /// that seems to make a proposal fit.
  Balancer(const Weighing &weighing, std::vector<double> budgets, int64_t ranks,
           uint32_t sequences, bool mayOffload);

  /// The split that leaves the fullest card least full.
  Split propose(uint32_t context) const;

  /// The longest context up to `limit` that seems to fit the cards; at least 1.
  uint32_t guessContext(uint32_t limit) const;

  /// False if the cards alone are clearly too small.
  bool mayFit(uint32_t context) const;

  /// Makes the predictions for this plan's split and context exact.
  void learn(const MemoryPlan &plan);

private:
  struct Proposal {
    Split split;
    /// The greatest part of its budget that a card takes.
    double fullness;
  };

  /// Step 1 moves the embedding to the host, and each further one a mixture or,
  /// when none is left, a layer.
  Split getOffload(int64_t step) const;
  int64_t countMixtures(int64_t firstLayer) const;
  std::vector<double> chooseShares(const Split &split) const;
  Proposal balance(Split split, uint32_t context) const;

  /// The bytes of the first 0, 1, 2... of the cards' layers.
  std::vector<double> sumLayers(const Split &split, uint32_t context) const;
  /// What a card holds, whatever its layers.
  double getFixedBytes(const Split &split, int64_t card) const;
  double predict(const Split &split, int64_t card, double layerBytes) const;

  const Weighing &weighing;
  std::vector<double> budgets;
  int64_t ranks, stages;
  uint32_t sequences;
  bool mayOffload;
  /// For each card, what the weighing has missed.
  std::vector<double> missed;
};

} // namespace llmc::compiler
