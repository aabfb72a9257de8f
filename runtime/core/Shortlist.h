// The tokens of a row of logits that can still be drawn.

#pragma once

#include "runtime/schema/Sampling.h"

#include <cfloat>
#include <span>
#include <vector>

namespace llmc::runtime {

/// What turns a difference of logits into a power of two.
float scaleFor(float temperature);

/// A list of 150,000 tokens would take longer to make than a draw may. So this
/// holds the rule that a token must pass, and the blocks of the row in which
/// one may. Of two tokens with one logit, the lower id counts as the likelier.
///
/// Members are called in their order here, but `keepHeavy` may also follow
/// `weigh`, and any `keep` may be left out. Memory is kept from row to row.
class Shortlist {
public:
  /// Starts with all of `row`, which is finite, and returns its likeliest
  /// token.
  int32_t start(std::span<const float> row);

  /// A token weighs `fullWeight * exp((logit - greatest) / temperature)`.
  void setTemperature(float temperature);

  void keepLikeliest(uint32_t count);
  /// Keeps the tokens of `least` weight or more.
  void keepHeavy(uint32_t least);

  /// Weighs the tokens that are left, and returns the sum.
  uint64_t weigh();

  /// Keeps the fewest of the likeliest tokens that weigh `target` together.
  void keepWeight(uint64_t target);

  /// The token at the share `random / 2^64` of the weights, in order of id.
  int32_t draw(uint64_t random);

private:
  struct Candidate {
    float logit;
    int32_t token;

    /// Has no branch, so that loops over it vectorize.
    bool isLikelierThan(Candidate other) const {
      return (logit > other.logit) |
             ((logit == other.logit) & (token < other.token));
    }
  };

  struct Block {
    int32_t first, size;
    float greatest;
    /// Of its tokens that passed the rule when it was last summed.
    uint64_t weight;
  };

  struct Curve {
    float greatest, scale;

    float exponentOf(float logit) const;
    uint32_t weightOf(float logit) const;
    int32_t bucketOf(float logit) const;
  };

  struct Rule {
    /// The least likely token that passes.
    Candidate last = {-FLT_MAX, INT32_MAX};
    uint32_t leastWeight = 0;

    /// `weight`, or 0 for a token that fails.
    uint32_t filter(Candidate candidate, uint32_t weight) const {
      bool fails = last.isLikelierThan(candidate) | (weight < leastWeight);
      return fails ? 0 : weight;
    }
  };

  /// Keeps the fewest of the likeliest tokens whose `measure(candidate)`s add
  /// up to `target`, or all if they fall short.
  template <typename Measure>
  void keepMeasure(uint64_t target, Measure measure);
  void gatherBucket(int32_t bucket);
  void keepBlocksFrom(float logit);
  void sum(Block &block) const;

  std::span<const float> logits;
  Curve curve{};
  Rule rule;
  /// In order of id.
  std::vector<Block> blocks;
  /// By token. Valid within `blocks`, once they are weighed.
  std::vector<uint32_t> weights;
  /// Whether the rule has changed since the blocks were summed.
  bool sumsAreStale = false;

  std::vector<float> maxima;
  std::vector<uint64_t> histogram;
  std::vector<Candidate> candidates;
};

} // namespace llmc::runtime
