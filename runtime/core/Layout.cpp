// Where everything lies in one device's memory.

#include "runtime/core/Layout.h"

#include "runtime/core/Arithmetic.h"
#include "runtime/schema/Sampling.h"

namespace llmc::runtime {

using schema::Space;

static uint64_t alignSpace(uint64_t bytes) {
  return checkedMultiply(ceilDivide(bytes, 256), 256);
}

uint64_t MemoryPlan::roundUp(uint64_t bytes) {
  return alignSpace(std::max<uint64_t>(bytes, 1));
}

Footprint MemoryPlan::footprint() const {
  uint64_t work = leastProbeBytes;
  for (uint64_t block : {scratch, inputs, outputs})
    work = checkedAdd(work, roundUp(block));
  return {roundUp(weights), roundUp(cache), work};
}

Layout::Layout(const schema::Model &model, const schema::Plan &plan,
               const schema::Program &program, uint64_t weightBytes,
               const llmc_session_options &options)
    : limits{options.step_tokens, options.logit_rows, options.sequences},
      geometry(plan, options), arrays(limits, geometry, program.query_tile()),
      requests{arrays.blockBytes()} {
  for (uint32_t pool = 0; pool < program.pools()->size(); ++pool) {
    pageBytes[pool] = program.pools()->Get(pool)->page_bytes();
    pools[pool] = {alignSpace(memory.cache),
                   checkedMultiply(geometry.pages[pool], pageBytes[pool])};
    memory.cache = checkedAdd(pools[pool].offset, pools[pool].size);
  }
  if (program.slot() == plan.logits_slot())
    logitRowBytes = uint64_t{model.logit_stride()} * sizeof(float);
  if (program.sampler()) {
    uint64_t rows = limits.sampledRows();
    requests.size = rows * (sizeof(schema::SamplingRequest) +
                            model.vocabulary() * sizeof(schema::SeenToken));
    picks.size = alignSpace(rows * sizeof(int32_t));
  }
  memory.weights = weightBytes;
  memory.scratch = Schedule(program, /*processors=*/0, limits).scratchBytes();
  memory.inputs = requests.end();
  memory.outputs = logitRows(limits.logitRows).end();
}

Range Layout::logitRows(uint32_t count) const {
  return {picks.end(), count * logitRowBytes};
}

CacheCopy Layout::locate(PoolCopy copy) const {
  uint64_t base = pools[copy.pool].offset, size = pageBytes[copy.pool];
  return {base + copy.pages.from * size, base + copy.pages.to * size, size};
}

Spaces Layout::place(const DeviceMemory &placed) const {
  auto within = [](uint64_t block, Range range) {
    return Region{block + range.offset, range.size};
  };
  Spaces spaces;
  spaces[Space::Weights] = {placed.weights, memory.weights};
  spaces[Space::Scratch] = {placed.scratch, memory.scratch};
  spaces[Space::Cache] = within(placed.cache, pools[FullPool]);
  spaces[Space::WindowCache] = within(placed.cache, pools[WindowPool]);
  spaces[Space::SamplingRequests] = within(placed.inputs, requests);
  spaces[Space::Picks] = within(placed.outputs, picks);
  spaces[Space::Logits] = within(placed.outputs, logitRows(limits.logitRows));
  arrays.place(placed.inputs, spaces);
  return spaces;
}

} // namespace llmc::runtime
