// The sampler against a plain reference that sorts, in double precision.

#include "runtime/core/Sampler.h"

#include "runtime/core/Error.h"
#include "runtime/core/Logits.h"
#include "runtime/core/Random.h"

#include <gmock/gmock.h>

#include <cfloat>
#include <cmath>
#include <map>
#include <numeric>
#include <random>

namespace llmc::runtime {
namespace {

using testing::ElementsAre;

constexpr llmc_sampling plain = {
    .repetition_penalty = 1, .temperature = 1, .top_p = 1};

/// Each token's probability, by the steps of transformers' logits warpers.
std::vector<double> findProbabilities(const std::vector<float> &logits,
                                      const llmc_sampling &settings) {
  std::multimap<float, size_t, std::greater<>> sorted;
  for (size_t token = 0; token < logits.size(); ++token)
    sorted.emplace(logits[token], token);
  if (settings.top_k && settings.top_k < sorted.size())
    sorted.erase(std::next(sorted.begin(), settings.top_k), sorted.end());
  auto weightOf = [&](double logit) {
    return std::exp((logit - sorted.begin()->first) / settings.temperature);
  };
  double total = 0;
  for (auto [logit, token] : sorted)
    total += weightOf(logit);

  std::vector<double> probabilities(logits.size());
  double kept = 0;
  for (auto [logit, token] : sorted)
    if (kept == 0 ||
        (kept < settings.top_p * total && weightOf(logit) >= settings.min_p))
      kept += probabilities[token] = weightOf(logit);
  for (double &probability : probabilities)
    probability /= kept;
  return probabilities;
}

std::vector<int32_t> sampleMany(Sampler sampler,
                                const std::vector<float> &logits, int count) {
  std::vector<int32_t> tokens(count);
  std::ranges::generate(tokens, [&] { return sampler.sample(logits); });
  return tokens;
}

TEST(SamplerTest, EachDrawFallsWhereTheReferencePutsIt) {
  std::mt19937 random(4); // NOLINT(bugprone-random-generator-seed)
  auto pick = [&]<typename T>(std::initializer_list<T> values) {
    return values.begin()[random() % values.size()];
  };
  for (uint64_t round = 0; round < 600; ++round) {
    std::vector<float> logits(pick({1, 7, 64, 65, 1000, 5003}));
    std::normal_distribution<float> normal(-3, pick({0.1F, 2.0F, 8.0F}));
    // Every other round has many ties.
    for (float &logit : logits)
      logit = round % 2 ? normal(random) : std::round(normal(random) * 4) / 4;
    llmc_sampling settings = {.repetition_penalty = 1,
                              .temperature = pick({0.3F, 1.0F, 2.5F}),
                              .top_k = pick({0U, 0U, 1U, 5U, 40U, 900U}),
                              .top_p = pick({1.0F, 0.93F, 0.51F, 0.0F}),
                              .min_p = pick({0.0F, 0.0F, 0.05F, 1.0F}),
                              .seed = round};
    std::vector<double> probabilities = findProbabilities(logits, settings);
    Sampler sampler(settings, logits.size());
    for (uint64_t draw = 0; draw < 20; ++draw) {
      int32_t token = sampler.sample(logits);
      double point = std::ldexp(randomAt(settings.seed, draw), -64);
      double before = std::accumulate(probabilities.begin(),
                                      probabilities.begin() + token, 0.0);
      ASSERT_GT(probabilities[token], 0) << "round " << round;
      ASSERT_GE(point, before - 1e-5) << "round " << round;
      ASSERT_LE(point, before + probabilities[token] + 1e-5);
    }
  }
}

TEST(SamplerTest, TheStreamIsSplitMix64) {
  // What Java's SplittableRandom gives for a seed of 0.
  EXPECT_EQ(randomAt(0, 0), 0xe220a8397b1dcdafU);
  EXPECT_EQ(randomAt(0, 1), 0x6e789e6aa1b965f4U);
  // So equal logits give those numbers' first digits.
  EXPECT_THAT(sampleMany({plain, 256}, std::vector<float>(256), 2),
              ElementsAre(0xe2, 0x6e));
}

TEST(SamplerTest, GreedyTakesTheFirstOfTheGreatest) {
  llmc_sampling greedy = plain;
  greedy.temperature = 0;
  for (int32_t best = 0; best < 150; ++best) {
    std::vector<float> logits(150, -2);
    logits[best] = logits.back() = -1;
    EXPECT_EQ(Sampler(greedy, 150).sample(logits), best);
  }
}

TEST(SamplerTest, OnlyTheRepetitionPenaltyCountsThePrompt) {
  auto run = [](llmc_sampling settings, const std::vector<float> &logits) {
    Sampler sampler(settings, logits.size());
    sampler.observe(0);
    return sampleMany(sampler, logits, 4);
  };
  EXPECT_THAT(run({.repetition_penalty = 2}, {4, 3, 1.9F}),
              ElementsAre(1, 0, 0, 0));
  EXPECT_THAT(run({.repetition_penalty = 2}, {-2, -3, -4.1F}),
              ElementsAre(1, 0, 0, 0));
  EXPECT_THAT(run({.repetition_penalty = 1, .presence_penalty = 2}, {4, 3, 0}),
              ElementsAre(0, 1, 0, 0));
  EXPECT_THAT(
      run({.repetition_penalty = 1, .frequency_penalty = 2}, {4, 3, 0.5F}),
      ElementsAre(0, 1, 0, 1));
}

TEST(SamplerTest, ExtremeValuesStillGiveTheLikeliestToken) {
  const std::vector<float> logits = {-FLT_MAX, FLT_MAX, 0};
  for (float temperature : {FLT_TRUE_MIN, 1.0F, 1e30F}) {
    llmc_sampling settings = plain;
    settings.temperature = temperature;
    settings.repetition_penalty = FLT_MIN;
    EXPECT_THAT(sampleMany({settings, 3}, logits, 20), testing::Each(1));
  }
}

TEST(SamplerTest, RefusesSettingsThatMeanNothing) {
  using Field = float llmc_sampling::*;
  for (auto [field, value] : std::initializer_list<std::pair<Field, float>>{
           {&llmc_sampling::temperature, -1},
           {&llmc_sampling::temperature, NAN},
           {&llmc_sampling::top_p, 1.5},
           {&llmc_sampling::min_p, -0.1},
           {&llmc_sampling::repetition_penalty, 0},
           {&llmc_sampling::presence_penalty, INFINITY},
           {&llmc_sampling::frequency_penalty, NAN}}) {
    llmc_sampling settings = plain;
    settings.*field = value;
    EXPECT_THROW(Sampler(settings, 3), Error) << value;
  }
}

TEST(LogitsTest, FindsAValueThatIsNotFiniteAnywhere) {
  std::vector<float> logits(37, -FLT_MAX);
  EXPECT_TRUE(areFinite(logits));
  for (float &logit : logits)
    for (float bad : {NAN, -NAN, INFINITY, -INFINITY}) {
      logit = bad;
      EXPECT_FALSE(areFinite(logits));
      logit = FLT_MAX;
    }
}

} // namespace
} // namespace llmc::runtime
