// Picks tokens from rows of logits, in time linear in the vocabulary.

#pragma once

#include "llmc/llmc.h"
#include "runtime/core/Shortlist.h"

#include <span>
#include <vector>

namespace llmc::runtime {

/// Of two tokens with one logit, the lower id counts as the likelier.
class Sampler {
public:
  Sampler(const llmc_sampling &settings, uint32_t vocabulary);

  /// Throws unless the rows are as long as those that this was made for.
  void checkVocabulary(size_t vocabulary) const;

  void observe(int32_t token);
  /// `logits` are finite.
  int32_t sample(std::span<const float> logits);

  // The two halves of `sample`, for a device that does the rest.
  /// Writes the `seenCount` tokens of the request to `seen`.
  schema::SamplingRequest request(schema::SeenToken *seen) const;
  void record(int32_t token);

private:
  struct History {
    bool seen = false;
    uint32_t picks = 0;
  };

  bool hasPenalties() const;
  bool hasTopK() const;
  std::span<const float> penalize(std::span<const float> logits);
  uint32_t leastWeight() const;
  /// The least weight that top-p or min-p can keep, if all weigh `total` or
  /// more.
  uint32_t leastCandidate(uint64_t total) const;
  int32_t draw();

  llmc_sampling settings;
  uint64_t draws = 0;
  std::vector<History> history;
  std::vector<int32_t> seenTokens;

  // Working memory, kept from one token to the next.
  std::vector<float> penalized;
  Shortlist shortlist;
};

} // namespace llmc::runtime
