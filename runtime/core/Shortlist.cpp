// Narrows a row of logits in a few vector passes, with no sort.

#include "runtime/core/Shortlist.h"

#include "runtime/core/Arithmetic.h"
#include "runtime/core/Logits.h"
#include "support/WideVectors.h"

#include <algorithm>
#include <bit>
#include <numbers>

namespace llmc::runtime {

/// The weights in a bucket are within half a percent of each other.
static constexpr float bucketsPerOctave = 128;
/// It takes all that is too unlikely to weigh anything.
static constexpr int32_t lastBucket = -schema::leastExponent * bucketsPerOctave;

float scaleFor(float temperature) {
  return std::min(std::numbers::log2e_v<float> / temperature, FLT_MAX);
}

float Shortlist::Curve::exponentOf(float logit) const {
  return std::max((logit - greatest) * scale, schema::leastExponent);
}

// Uses no math library, whose results vary. A GPU's sampler rounds at the same
// places.
[[gnu::always_inline]] inline uint32_t
Shortlist::Curve::weightOf(float logit) const {
  float exponent = exponentOf(logit);
  int32_t whole = static_cast<int32_t>(exponent + 32.5F) - 32;
  float rest = (exponent - whole) * std::numbers::ln2_v<float>;
  float series = schema::exponentialSeries.front();
  for (float coefficient : std::span(schema::exponentialSeries).subspan<1>())
    series = series * rest + coefficient;
  int32_t biasedExponent = whole + std::countr_zero(schema::fullWeight) + 127;
  float weight = series * std::bit_cast<float>(biasedExponent << 23);
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): the value is positive.
  return static_cast<int32_t>(weight + 0.5F);
}

int32_t Shortlist::Curve::bucketOf(float logit) const {
  return static_cast<int32_t>(exponentOf(logit) * -bucketsPerOctave);
}

int32_t Shortlist::start(std::span<const float> row) {
  logits = row;
  maxima.resize(ceilDivide(logits.size(), logitBlock));
  findBlockMaxima(logits, maxima.data());
  auto best = std::ranges::max_element(maxima);
  curve.greatest = *best;
  auto block = logits.subspan((best - maxima.begin()) * logitBlock);
  return std::ranges::find(block, *best) - logits.begin();
}

void Shortlist::setTemperature(float temperature) {
  curve.scale = scaleFor(temperature);
  rule = {};
  blocks.resize(maxima.size());
  for (size_t index = 0; index < blocks.size(); ++index) {
    size_t first = index * logitBlock;
    blocks[index] = {
        static_cast<int32_t>(first),
        static_cast<int32_t>(std::min(logitBlock, logits.size() - first)),
        maxima[index]};
  }
}

void Shortlist::keepBlocksFrom(float logit) {
  std::erase_if(blocks,
                [=](const Block &block) { return block.greatest < logit; });
}

void Shortlist::keepLikeliest(uint32_t count) {
  // k logits reach the kth greatest block maximum, so few blocks need a look.
  if (count <= maxima.size()) {
    auto kth = maxima.end() - count;
    std::ranges::nth_element(maxima, kth);
    keepBlocksFrom(*kth);
  }
  keepMeasure(count, [](Candidate) { return 1U; });
}

void Shortlist::keepHeavy(uint32_t least) {
  if (least <= std::max(rule.leastWeight, 1U))
    return;
  rule.leastWeight = least;
  sumsAreStale = true;
  // The series errs a little, so a lesser logit can weigh a little more.
  std::erase_if(blocks, [&](const Block &block) {
    uint32_t weight = curve.weightOf(block.greatest);
    return weight + weight / 1024 + 1 < least;
  });
}

[[gnu::always_inline]] inline void Shortlist::sum(Block &block) const {
  // Sums of 64 bits would halve the vectors' width.
  uint32_t high = 0, wrapped = 0;
  for (int32_t token = block.first; token < block.first + block.size; ++token) {
    uint32_t weight = rule.filter({logits[token], token}, weights[token]);
    high += weight >> 16;
    wrapped += weight;
  }
  block.weight = (uint64_t{high} << 16) + (wrapped - (high << 16));
}

uint64_t Shortlist::weigh() {
  weights.resize(logits.size());
  sumsAreStale = false;
  return support::withWideVectors([this, curve = curve] {
    uint64_t total = 0;
    for (Block &block : blocks) {
      std::ranges::transform(
          logits.subspan(block.first, block.size), &weights[block.first],
          [curve](float logit) { return curve.weightOf(logit); });
      sum(block);
      total += block.weight;
    }
    return total;
  });
}

void Shortlist::keepWeight(uint64_t target) {
  keepMeasure(target, [rule = rule, all = weights.data()](Candidate each) {
    return rule.filter(each, all[each.token]);
  });
}

void Shortlist::gatherBucket(int32_t bucket) {
  candidates.clear();
  support::withWideVectors([this, bucket] {
    for (const Block &block : blocks) {
      uint64_t matches = 0;
      std::array<uint8_t, logitBlock> isMatch{};
      for (int32_t index = 0; index < block.size; ++index)
        isMatch[index] = curve.bucketOf(logits[block.first + index]) == bucket;
      // The product gathers the lowest bits of eight bytes into its top byte.
      for (size_t shift = 0;
           uint64_t bytes : std::bit_cast<std::array<uint64_t, 8>>(isMatch)) {
        matches |= bytes * 0x0102040810204080 >> 56 << shift;
        shift += 8;
      }
      for (; matches; matches &= matches - 1) {
        int32_t token = block.first + std::countr_zero(matches);
        candidates.push_back({logits[token], token});
      }
    }
  });
}

template <typename Measure>
void Shortlist::keepMeasure(uint64_t target, Measure measure) {
  // A histogram finds the bucket of the last token to keep.
  histogram.assign(lastBucket + 1, 0);
  support::withWideVectors([&, totals = histogram.data()] {
    for (const Block &block : blocks) {
      std::array<uint32_t, logitBlock> buckets, measures;
      for (int32_t index = 0; index < block.size; ++index) {
        Candidate each = {logits[block.first + index], block.first + index};
        buckets[index] = curve.bucketOf(each.logit);
        measures[index] = measure(each);
      }
      for (int32_t index = 0; index < block.size; ++index)
        totals[buckets[index]] += measures[index];
    }
  });
  int32_t bucket = 0;
  for (; bucket < lastBucket && histogram[bucket] < target; ++bucket)
    target -= histogram[bucket];
  if (bucket == lastBucket)
    return;

  // Bisection finds that token, partitioning only the half in doubt.
  gatherBucket(bucket);
  std::span<Candidate> doubtful = candidates;
  while (doubtful.size() > 1) {
    size_t half = doubtful.size() / 2;
    std::ranges::nth_element(
        doubtful, doubtful.begin() + half,
        [](Candidate lhs, Candidate rhs) { return lhs.isLikelierThan(rhs); });
    uint64_t upper = 0;
    for (Candidate each : doubtful.first(half))
      upper += measure(each);
    if (upper >= target) {
      doubtful = doubtful.first(half);
    } else {
      doubtful = doubtful.subspan(half);
      target -= upper;
    }
  }
  rule.last = doubtful.front();
  sumsAreStale = true;
  keepBlocksFrom(rule.last.logit);
}

int32_t Shortlist::draw(uint64_t random) {
  uint64_t total = support::withWideVectors([this] {
    uint64_t total = 0;
    for (Block &block : blocks) {
      if (sumsAreStale)
        sum(block);
      total += block.weight;
    }
    return total;
  });
  uint64_t point = __uint128_t{random} * total >> 64;
  auto block = blocks.begin();
  for (; point >= block->weight; ++block)
    point -= block->weight;
  for (int32_t token = block->first;; ++token) {
    uint32_t weight = rule.filter({logits[token], token}, weights[token]);
    if (point < weight)
      return token;
    point -= weight;
  }
}

} // namespace llmc::runtime
