// What a step gives back: rows of logits, and tokens that a device picked.

#include "runtime/core/Results.h"

#include "runtime/core/Error.h"
#include "runtime/core/Logits.h"

namespace llmc::runtime {
namespace {

using schema::SamplingRequest;
using schema::SeenToken;

[[noreturn]] void failNotFinite() {
  fail(LLMC_NOT_FINITE,
       "the model gave a logit that is not finite; either its checkpoint "
       "holds a NaN or an infinity, or a weight, key, value or query is "
       "beyond f16's range (65504)");
}

} // namespace

void Results::prepare(Step &step, std::span<Sampler *const> samplers) {
  step.shape.samples = !samplers.empty() && device.program.sampler();
  last = step.shape;
  hostHasLogits = !step.shape.samples;
  if (hostHasLogits) {
    step.outputs = layout.logitRows(step.shape.logitRows);
    return;
  }

  std::byte *block = memory.hostInputs + layout.requests.offset;
  auto *request = reinterpret_cast<SamplingRequest *>(block);
  auto *seen = reinterpret_cast<SeenToken *>(request + samplers.size());
  uint32_t seenCount = 0;
  for (const Sampler *sampler : samplers) {
    *request = sampler->request(seen + seenCount);
    request->firstSeen = seenCount;
    seenCount += request++->seenCount;
  }
  step.inputs.back() = {layout.requests.offset,
                        samplers.size() * sizeof(SamplingRequest) +
                            seenCount * sizeof(SeenToken)};
  step.outputs = {layout.picks.offset, samplers.size() * sizeof(int32_t)};
}

std::span<const float> Results::logits(uint32_t row) {
  if (row >= last.logitRows)
    fail(LLMC_INVALID_ARGUMENT, "there is no row ", row,
         " of logits: the last step gave ", last.logitRows);
  if (!hostHasLogits)
    device.download(layout.logitRows(last.logitRows));
  hostHasLogits = true;
  std::span values(reinterpret_cast<const float *>(memory.hostOutputs +
                                                   layout.logitRows(row).end()),
                   model.vocabulary());
  if (!areFinite(values))
    failNotFinite();
  return values;
}

void Results::sample(std::span<Sampler *const> samplers,
                     std::span<int32_t> tokens) {
  if (!last.samples) {
    // Each later row is checked before the first sampler changes.
    for (uint32_t row = 1; row < samplers.size(); ++row)
      logits(row);
    for (uint32_t row = 0; row < samplers.size(); ++row)
      tokens[row] = samplers[row]->sample(logits(row));
    return;
  }
  std::span picked(reinterpret_cast<const uint32_t *>(memory.hostOutputs +
                                                      layout.picks.offset),
                   samplers.size());
  if (std::ranges::max(picked) >= model.vocabulary())
    failNotFinite();
  for (size_t row = 0; row < samplers.size(); ++row) {
    tokens[row] = picked[row];
    samplers[row]->record(tokens[row]);
  }
}

} // namespace llmc::runtime
