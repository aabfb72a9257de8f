// Picks tokens from rows of logits, in time linear in the vocabulary.

#include "runtime/core/Sampler.h"

#include "runtime/core/Error.h"
#include "runtime/core/Random.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace llmc::runtime {
namespace {

using schema::fullWeight;

void checkSettings(const llmc_sampling &settings) {
  auto check = [](float value, float least, float most, const char *rule) {
    if (std::isnan(value) || value < least || value > most)
      fail(LLMC_INVALID_ARGUMENT, rule);
  };
  check(settings.repetition_penalty, FLT_MIN, FLT_MAX,
        "the repetition penalty must be finite and above 0");
  check(settings.presence_penalty, -FLT_MAX, FLT_MAX,
        "the presence penalty must be finite");
  check(settings.frequency_penalty, -FLT_MAX, FLT_MAX,
        "the frequency penalty must be finite");
  check(settings.temperature, 0, FLT_MAX,
        "the temperature must be finite and at least 0");
  check(settings.top_p, 0, 1, "top-p must be from 0 to 1");
  check(settings.min_p, 0, 1, "min-p must be from 0 to 1");
}

} // namespace

Sampler::Sampler(const llmc_sampling &settings, uint32_t vocabulary)
    : settings(settings), history(vocabulary) {
  checkSettings(settings);
}

void Sampler::observe(int32_t token) {
  // A model may embed tokens that it never predicts.
  if (static_cast<size_t>(token) >= history.size() || history[token].seen)
    return;
  seenTokens.push_back(token);
  history[token].seen = true;
}

void Sampler::checkVocabulary(size_t vocabulary) const {
  if (vocabulary != history.size())
    fail(LLMC_INVALID_ARGUMENT, "the sampler was made for another model");
}

int32_t Sampler::sample(std::span<const float> logits) {
  checkVocabulary(logits.size());
  int32_t token = shortlist.start(penalize(logits));
  if (settings.temperature > 0)
    token = draw();
  record(token);
  return token;
}

schema::SamplingRequest Sampler::request(schema::SeenToken *seen) const {
  schema::SamplingRequest request = {
      .random = randomAt(settings.seed, draws),
      .topK = 1,
      .topP = settings.top_p,
      .leastWeight = leastWeight(),
      // Top-p is then a share of what top-k keeps, min-p's victims included.
      .leastCandidate = hasTopK() ? 1 : leastCandidate(fullWeight),
      .repetitionPenalty = settings.repetition_penalty,
      .presencePenalty = settings.presence_penalty,
      .frequencyPenalty = settings.frequency_penalty};
  if (settings.temperature > 0) {
    request.scale = scaleFor(settings.temperature);
    request.topK = hasTopK() ? settings.top_k : 0;
  }
  if (hasPenalties())
    for (int32_t token : seenTokens)
      seen[request.seenCount++] = {token, history[token].picks};
  return request;
}

void Sampler::record(int32_t token) {
  observe(token);
  ++history[token].picks;
  ++draws;
}

bool Sampler::hasPenalties() const {
  return settings.repetition_penalty != 1 || settings.presence_penalty != 0 ||
         settings.frequency_penalty != 0;
}

bool Sampler::hasTopK() const {
  return settings.top_k && settings.top_k < history.size();
}

std::span<const float> Sampler::penalize(std::span<const float> logits) {
  if (!hasPenalties())
    return logits;
  penalized.assign(logits.begin(), logits.end());
  for (int32_t token : seenTokens) {
    double logit = logits[token];
    logit = logit > 0 ? logit / settings.repetition_penalty
                      : logit * settings.repetition_penalty;
    if (uint32_t picks = history[token].picks)
      logit -= settings.presence_penalty +
               double{settings.frequency_penalty} * picks;
    penalized[token] = std::clamp<double>(logit, -FLT_MAX, FLT_MAX);
  }
  return penalized;
}

uint32_t Sampler::leastWeight() const {
  return std::max(1.0, std::ceil(double{settings.min_p} * fullWeight));
}

uint32_t Sampler::leastCandidate(uint64_t total) const {
  // All tokens below this weight together weigh less than what top-p drops.
  auto floor = static_cast<uint32_t>((1.0 - settings.top_p) * total /
                                     static_cast<double>(history.size()));
  return std::max(floor, leastWeight());
}

int32_t Sampler::draw() {
  shortlist.setTemperature(settings.temperature);
  if (hasTopK())
    shortlist.skipUnlikely(settings.top_k);
  // Top-p is a share of what top-k keeps, min-p's victims included.
  shortlist.skipLight(settings.top_p < 1 ? 1 : leastWeight());
  shortlist.weigh();
  if (hasTopK())
    shortlist.keepLikeliest(settings.top_k);
  if (settings.top_p < 1) {
    uint64_t total = shortlist.totalWeight();
    shortlist.skipLight(leastCandidate(total));
    shortlist.keepWeight(std::ceil(double{settings.top_p} * total));
  }
  if (settings.min_p > 0)
    shortlist.keepHeavy(leastWeight());
  return shortlist.draw(randomAt(settings.seed, draws));
}

} // namespace llmc::runtime
