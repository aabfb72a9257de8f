// Narrows a row of logits in a few vector passes, with no sort.

#include "runtime/core/Shortlist.h"

#include "runtime/core/Arithmetic.h"
#include "support/WideVectors.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <numbers>
#include <tuple>

namespace llmc::runtime {
namespace {

using schema::fullWeight;
using support::withWideVectors;
using Weights = std::array<uint32_t, logitBlock>;

/// The weights in a bucket are within half a percent of each other.
constexpr float bucketsPerOctave = 128;
/// It takes all that is too unlikely to weigh anything.
constexpr int32_t lastBucket = -schema::leastExponent * bucketsPerOctave;

/// From logits to weights.
struct Curve {
  static constexpr size_t run = 32;

  float greatest, scale;

  float exponentOf(float logit) const {
    return std::max(schema::leastExponent, (logit - greatest) * scale);
  }

  int32_t bucketOf(float logit) const {
    return static_cast<int32_t>(exponentOf(logit) * -bucketsPerOctave);
  }

  /// Uses no math library, whose results vary. A GPU's sampler rounds at the
  /// same places. Each step takes a few vectors, as one long chain would leave
  /// the processor waiting.
  [[gnu::always_inline]] void weighRun(const float *logits,
                                       uint32_t *weights) const {
    std::array<float, run> rests, powers, series;
    for (size_t lane = 0; lane < run; ++lane) {
      float exponent = exponentOf(logits[lane]);
      int32_t whole = static_cast<int32_t>(exponent + 32.5F) - 32;
      rests[lane] = (exponent - whole) * std::numbers::ln2_v<float>;
      powers[lane] = std::bit_cast<float>(
          (whole + std::countr_zero(fullWeight) + 127) << 23);
      series[lane] = schema::exponentialSeries.front();
    }
#pragma GCC unroll 8
    for (float coefficient : std::span(schema::exponentialSeries).subspan<1>())
      for (size_t lane = 0; lane < run; ++lane)
        series[lane] = series[lane] * rests[lane] + coefficient;
    for (size_t lane = 0; lane < run; ++lane)
      // NOLINTNEXTLINE(bugprone-incorrect-roundings): the value is positive.
      weights[lane] = static_cast<int32_t>(series[lane] * powers[lane] + 0.5F);
  }
};

/// The minimum changes no weight. It keeps LLVM from making a masked store of
/// this, which is many times slower on AMD's processors.
uint32_t keepIf(bool isKept, uint32_t weight) {
  return isKept ? std::min(weight, fullWeight) : 0;
}

[[gnu::always_inline]] inline uint64_t sum(const Weights &weights) {
  // Sums of 64 bits would halve the vectors' width.
  uint32_t high = 0, wrapped = 0;
  for (uint32_t weight : weights) {
    high += weight >> 16;
    wrapped += weight;
  }
  return (uint64_t{high} << 16) + (wrapped - (high << 16));
}

/// The bucket in which the running sum reaches `target`, or else the last.
/// Takes the earlier buckets off `target`.
int32_t findBucket(std::span<const uint64_t> histogram, uint64_t &target) {
  int32_t bucket = 0;
  uint64_t left = target;
  for (; bucket < lastBucket && histogram[bucket] < left; ++bucket)
    left -= histogram[bucket];
  target = left;
  return bucket;
}

} // namespace

float scaleFor(float temperature) {
  return std::min(std::numbers::log2e_v<float> / temperature, FLT_MAX);
}

int32_t Shortlist::start(std::span<const float> row) {
  logits = row;
  maxima.resize(ceilDivide(logits.size(), logitBlock));
  findBlockMaxima(logits, maxima.data());
  auto best = std::ranges::max_element(maxima);
  greatest = *best;
  auto block = logits.subspan((best - maxima.begin()) * logitBlock);
  return std::ranges::find(block, greatest) - logits.begin();
}

void Shortlist::setTemperature(float temperature) {
  scale = scaleFor(temperature);
  lastLogits.fill(-INFINITY);
  std::ranges::copy(logits.last(logits.size() % logitBlock), lastLogits.data());
  blocks.resize(maxima.size());
  for (uint32_t number = 0; number < blocks.size(); ++number)
    blocks[number] = {number, maxima[number]};
}

const float *Shortlist::logitsOf(const Block &block) const {
  return block.number < logits.size() / logitBlock
             ? &logits[block.number * logitBlock]
             : lastLogits.data();
}

void Shortlist::skipUnlikely(uint32_t count) {
  if (count > maxima.size())
    return;
  // That many logits reach this maximum.
  auto last = maxima.end() - count;
  std::ranges::nth_element(maxima, last);
  std::erase_if(blocks,
                [&](const Block &block) { return block.greatest < *last; });
}

void Shortlist::skipLight(uint32_t least) {
  // The margin covers the errors of the series and of this logarithm.
  double bound = std::log2((least - 0.5) / fullWeight) - 0.01;
  std::erase_if(blocks,
                [&, curve = Curve{greatest, scale}](const Block &block) {
                  return curve.exponentOf(block.greatest) < bound;
                });
}

void Shortlist::weigh() {
  weights.resize(maxima.size());
  withWideVectors([this] {
    Curve curve{greatest, scale};
    for (Block &block : blocks) {
      Weights &own = weights[block.number];
      for (size_t lane = 0; lane < logitBlock; lane += Curve::run)
        curve.weighRun(logitsOf(block) + lane, &own[lane]);
      block.weight = sum(own);
      uint32_t heaviest = 0;
      for (uint32_t weight : own)
        heaviest = std::max(heaviest, weight);
      block.heaviest = heaviest;
    }
  });
}

uint64_t Shortlist::totalWeight() const {
  uint64_t total = 0;
  for (const Block &block : blocks)
    total += block.weight;
  return total;
}

void Shortlist::keepHeavy(uint32_t least) {
  withWideVectors([=, this] {
    for (Block &block : blocks) {
      Weights &own = weights[block.number];
      for (uint32_t &weight : own)
        weight = keepIf(weight >= least, weight);
      block.weight = sum(own);
    }
  });
}

void Shortlist::cutAt(int32_t bucket) {
  candidates.clear();
  withWideVectors([=, this] {
    Curve curve{greatest, scale};
    for (uint32_t index = 0; index < blocks.size(); ++index) {
      const float *values = logitsOf(blocks[index]);
      Weights &own = weights[blocks[index].number];
      Lanes<int32_t> buckets;
      uint32_t matches = 0;
      for (size_t lane = 0; lane < logitBlock; ++lane) {
        buckets[lane] = curve.bucketOf(values[lane]);
        matches += buckets[lane] == bucket;
      }
      for (uint32_t lane = 0; matches; ++lane, --matches) {
        while (buckets[lane] != bucket)
          ++lane;
        candidates.push_back({values[lane], index, lane, own[lane]});
      }
      for (size_t lane = 0; lane < logitBlock; ++lane)
        own[lane] = keepIf(buckets[lane] < bucket, own[lane]);
      blocks[index].weight = sum(own);
    }
  });
}

template <typename Measure>
void Shortlist::keepMeasure(uint64_t target, Measure measure) {
  // A histogram finds the bucket of the last token to keep.
  histogram.assign(lastBucket + 1, 0);
  withWideVectors([&] {
    Curve curve{greatest, scale};
    uint64_t *totals = histogram.data();
    for (const Block &block : blocks) {
      const float *values = logitsOf(block);
      const Weights &own = weights[block.number];
      Weights buckets;
      for (size_t lane = 0; lane < logitBlock; ++lane)
        buckets[lane] = curve.bucketOf(values[lane]);
#pragma GCC unroll 16
      for (size_t lane = 0; lane < logitBlock; ++lane)
        totals[buckets[lane]] += measure(own[lane]);
    }
  });
  int32_t bucket = findBucket(histogram, target);
  if (bucket == lastBucket)
    return;
  cutAt(bucket);

  // Bisection finds that token, partitioning only the half in doubt.
  auto rankOf = [](const Candidate &each) {
    return std::tuple(-each.logit, each.block, each.lane);
  };
  std::span<Candidate> doubtful = candidates;
  while (doubtful.size() > 1) {
    size_t half = doubtful.size() / 2;
    std::ranges::nth_element(doubtful, doubtful.begin() + half, {}, rankOf);
    uint64_t upper = 0;
    for (const Candidate &each : doubtful.first(half))
      upper += measure(each.weight);
    if (upper >= target) {
      doubtful = doubtful.first(half);
    } else {
      doubtful = doubtful.subspan(half);
      target -= upper;
    }
  }
  for (const Candidate &each :
       std::span(candidates.data(), doubtful.data() + 1)) {
    weights[blocks[each.block].number][each.lane] = each.weight;
    blocks[each.block].weight += each.weight;
  }
}

void Shortlist::keepLikeliest(uint32_t count) {
  keepMeasure(count, [](uint32_t) { return 1U; });
}

void Shortlist::keepWeight(uint64_t target) {
  // Usually one token from each block is enough, and bounds the search. The
  // series errs a little, so the heaviest may be a bucket behind the greatest.
  Curve curve{greatest, scale};
  histogram.assign(lastBucket + 1, 0);
  for (const Block &block : blocks)
    histogram[curve.bucketOf(block.greatest)] += block.heaviest;
  uint64_t left = target;
  int32_t bound = findBucket(histogram, left) + 1;
  std::erase_if(blocks, [&](const Block &block) {
    return curve.bucketOf(block.greatest) > bound;
  });
  keepMeasure(target, [](uint32_t weight) { return weight; });
}

int32_t Shortlist::draw(uint64_t random) const {
  uint64_t point = __uint128_t{random} * totalWeight() >> 64;
  auto block = blocks.begin();
  for (; point >= block->weight; ++block)
    point -= block->weight;
  const Weights &own = weights[block->number];
  size_t lane = 0;
  for (; point >= own[lane]; ++lane)
    point -= own[lane];
  return block->number * logitBlock + lane;
}

} // namespace llmc::runtime
