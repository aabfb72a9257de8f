// A step's tokens and pages, in a form that suits every device.

#include "runtime/core/Batch.h"

#include "runtime/core/Arithmetic.h"

namespace llmc::runtime {

static void append(auto &list, const auto &items) {
  list.insert(list.end(), items.begin(), items.end());
}

Batch::Batch(StepLimits limits, const CacheGeometry &geometry) {
  size_t sequences = std::min(limits.sequences, limits.tokens);
  parts.reserve(sequences);
  tokens.reserve(limits.tokens);
  for (PoolIndex pool : geometry.pools())
    pages[pool].reserve(sequences * geometry.pagesFor(geometry.context));
  copies.reserve(sequences * pages.size());
}

void Batch::take(std::span<const llmc_input> inputs, PagedCache &cache) {
  parts.clear();
  tokens.clear();
  copies.clear();
  append(copies, cache.advance(inputs));
  for (const llmc_input &input : inputs) {
    parts.push_back({input.token_count, input.logit_count,
                     cache.cachedLength(input.sequence),
                     cache.usesLongRope(input.sequence)});
    append(tokens, std::span(input.tokens, input.token_count));
  }
  for (PoolIndex pool : {FullPool, WindowPool}) {
    pages[pool].clear();
    for (const llmc_input &input : inputs)
      append(pages[pool], cache.pages(pool, input.sequence));
  }
  // Each device takes its steps in order, so the next may reuse these pages.
  cache.slide(inputs);
}

StepShape Batch::measure(uint32_t queryTile) const {
  StepShape shape;
  for (const Part &part : parts) {
    shape.tokens += part.tokenCount;
    shape.logitRows += part.logitCount;
    shape.queryTiles += ceilDivide(part.tokenCount, queryTile);
  }
  return shape;
}

StepReach Batch::findReach(uint32_t window) const {
  StepReach reach;
  for (const Part &part : parts)
    reach.add(part.end - part.tokenCount, part.end, window);
  return reach;
}

} // namespace llmc::runtime
