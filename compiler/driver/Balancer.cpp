// Cuts the layers into stages by dynamic programming, and bisects the rest.

#include "compiler/driver/Balancer.h"

#include "compiler/support/Bisect.h"

#include <cmath>

using namespace llmc::compiler;

Balancer::Balancer(const Weighing &weighing, std::vector<double> budgets,
                   int64_t ranks, uint32_t sequences, bool mayOffload)
    : weighing(weighing), budgets(std::move(budgets)), ranks(ranks),
      stages(std::ssize(this->budgets) / ranks), sequences(sequences),
      mayOffload(mayOffload), missed(this->budgets.size()) {}

int64_t Balancer::countMixtures(int64_t firstLayer) const {
  int64_t count = 0;
  for (const auto &layer : llvm::drop_begin(weighing.layers, firstLayer))
    count += std::ssize(layer.mixtures);
  return count;
}

Split Balancer::getOffload(int64_t step) const {
  Split split = {.ranks = ranks, .hostEmbedding = step > 0};
  int64_t moved = std::max<int64_t>(step - 1, 0);
  split.hostLayers = std::max<int64_t>(moved - countMixtures(0), 0);
  split.hostMixtures = std::min(moved, countMixtures(split.hostLayers));
  return split;
}

std::vector<double> Balancer::sumLayers(const Split &split,
                                        uint32_t context) const {
  std::vector<double> sums = {0};
  int64_t mixtures = 0;
  for (const auto &layer :
       llvm::drop_begin(weighing.layers, split.hostLayers)) {
    double bytes = layer.weights + sequences * layer.getCacheBytes(context);
    for (double mixture : layer.mixtures)
      bytes += mixtures++ < split.hostMixtures ? 0 : mixture;
    sums.push_back(sums.back() + bytes);
  }
  // A tied head that is not beside the embedding needs a copy of the table.
  if (split.hostEmbedding || stages > 1)
    sums.back() += weighing.tied;
  return sums;
}

double Balancer::getFixedBytes(const Split &split, int64_t card) const {
  return missed[card] +
         (card == 0 && !split.hostEmbedding ? weighing.embedding : 0);
}

double Balancer::predict(const Split &split, int64_t card,
                         double layerBytes) const {
  return getFixedBytes(split, card) + split.shares[card] * layerBytes;
}

std::vector<double> Balancer::chooseShares(const Split &split) const {
  // Shares are rounded to heads and groups, so what was learned of them holds
  // only while they stay. Offloading must have that to converge.
  auto getRoom = [&](int64_t card) {
    double taken = mayOffload ? 0 : getFixedBytes(split, card);
    return std::max(budgets[card] - taken, budgets[card] / 4);
  };
  std::vector<double> shares;
  for (int64_t first = 0; first < stages * ranks; first += ranks) {
    // A stage is as slow as its largest share, so equal cards get equal ones.
    std::vector<double> rooms(ranks, 1);
    if (!llvm::all_equal(llvm::ArrayRef(budgets).slice(first, ranks)))
      llvm::transform(llvm::seq(first, first + ranks), rooms.begin(), getRoom);
    for (double room : rooms)
      shares.push_back(room / llvm::sum_of(rooms));
  }
  return shares;
}

Balancer::Proposal Balancer::balance(Split split, uint32_t context) const {
  split.shares = chooseShares(split);
  std::vector<double> sums = sumLayers(split, context);
  int64_t layers = std::ssize(sums) - 1;
  auto getFullness = [&](int64_t stage, int64_t begin, int64_t end) {
    double most = 0;
    for (int64_t card = stage * ranks; card < (stage + 1) * ranks; ++card)
      most = std::max(most, predict(split, card, sums[end] - sums[begin]) /
                                budgets[card]);
    return most;
  };

  // The best way to deal so many layers to so many stages. Of those with the
  // same fullest card, the sum of squares prefers the most even.
  struct Deal {
    double fullness = INFINITY, squares = 0;
    int64_t lastLayers = 0;
  };
  std::vector best(stages + 1, std::vector<Deal>(layers + 1));
  best[0][0].fullness = 0;
  for (int64_t stage = 0; stage < stages; ++stage)
    for (int64_t end = stage + 1; end <= layers; ++end) {
      Deal &deal = best[stage + 1][end];
      for (int64_t begin = end - 1; begin >= stage; --begin) {
        double own = getFullness(stage, begin, end);
        if (own > deal.fullness)
          break;
        const Deal &before = best[stage][begin];
        Deal next = {std::max(before.fullness, own), before.squares + own * own,
                     end - begin};
        if (std::tie(next.fullness, next.squares) <
            std::tie(deal.fullness, deal.squares))
          deal = next;
      }
    }

  split.stageLayers.resize(stages);
  for (int64_t stage = stages, end = layers; stage > 0; --stage)
    end -= split.stageLayers[stage - 1] = best[stage][end].lastLayers;
  return {std::move(split), best[stages][layers].fullness};
}

Split Balancer::propose(uint32_t context) const {
  int64_t lastStep =
      mayOffload ? 1 + countMixtures(0) + std::ssize(weighing.layers) - stages
                 : 0;
  int64_t step = findFirst(0, lastStep, [&](int64_t tried) {
    return balance(getOffload(tried), context).fullness <= 1;
  });
  return balance(getOffload(step), context).split;
}

uint32_t Balancer::guessContext(uint32_t limit) const {
  return findFirst(1, limit, [&](int64_t context) {
    return balance(getOffload(0), context + 1).fullness > 1;
  });
}

bool Balancer::mayFit(uint32_t context) const {
  return balance(getOffload(0), context).fullness <= 1.02;
}

void Balancer::learn(const MemoryPlan &plan) {
  std::vector<double> sums = sumLayers(plan.split, plan.context);
  for (auto [card, use] : llvm::enumerate(plan.devices)) {
    auto [first, count] = plan.getLayers(card);
    first -= plan.split.hostLayers;
    missed[card] +=
        use.getAllocated() -
        predict(plan.split, card, sums[first + count] - sums[first]);
  }
}
