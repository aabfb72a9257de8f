// The tokens of a row of logits that can still be drawn.

#pragma once

#include "runtime/core/Logits.h"
#include "runtime/schema/Sampling.h"

#include <vector>

namespace llmc::runtime {

/// What turns a difference of logits into a power of two.
float scaleFor(float temperature);

/// A list of 150,000 tokens would take longer to make than a draw may. So this
/// holds whole blocks of the row, in which a token that is out weighs 0. Of two
/// tokens with one logit, the lower id counts as the likelier.
///
/// Call `start` and `setTemperature`, `weigh`, any of the `keep`s, and `draw`.
/// A `skip` saves work at any point between. Memory is kept from row to row.
class Shortlist {
public:
  /// Returns the likeliest token of `row`, which is finite.
  int32_t start(std::span<const float> row);

  /// A token weighs `fullWeight * exp((logit - greatest) / temperature)`.
  void setTemperature(float temperature);

  /// Drops blocks that have none of the row's `count` likeliest tokens.
  void skipUnlikely(uint32_t count);
  /// Drops blocks that have no token of `least` weight.
  void skipLight(uint32_t least);

  void weigh();
  uint64_t totalWeight() const;

  void keepLikeliest(uint32_t count);
  /// Keeps the fewest of the likeliest tokens that weigh `target` together.
  void keepWeight(uint64_t target);
  /// Keeps the tokens of `least` weight or more.
  void keepHeavy(uint32_t least);

  /// The token at the share `random / 2^64` of the weights, in order of id.
  int32_t draw(uint64_t random) const;

private:
  template <typename T>
  using Lanes = std::array<T, logitBlock>;

  struct Block {
    uint32_t number;
    float greatest;
    /// The greatest weight before any `keep`, and the sum of those now.
    uint32_t heaviest;
    uint64_t weight;
  };

  struct Candidate {
    float logit;
    /// In `blocks`.
    uint32_t block;
    uint32_t lane;
    uint32_t weight;
  };

  const float *logitsOf(const Block &block) const;
  /// Keeps the fewest of the likeliest tokens whose `measure(weight)`s add up
  /// to `target`, or all if they fall short.
  template <typename Measure>
  void keepMeasure(uint64_t target, Measure measure);
  /// Takes out the tokens from `bucket` on, and lists that bucket's as
  /// `candidates`.
  void cutAt(int32_t bucket);

  std::span<const float> logits;
  /// A short last block, filled up with tokens that weigh nothing.
  Lanes<float> lastLogits{};
  float greatest = 0, scale = 0;
  /// In order of id.
  std::vector<Block> blocks;
  /// By a block's number.
  std::vector<Lanes<uint32_t>> weights;

  std::vector<float> maxima;
  std::vector<uint64_t> histogram;
  std::vector<Candidate> candidates;
};

} // namespace llmc::runtime
