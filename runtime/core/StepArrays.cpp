// Lays out and writes the int32 arrays that describe a step to its kernels.

#include "runtime/core/StepArrays.h"

#include "runtime/core/Arithmetic.h"

#include <algorithm>

namespace llmc::runtime {

using schema::Space;

namespace {
constexpr PerPool<Space> slotSpaces = {Space::Slots, Space::WindowSlots};
constexpr PerPool<Space> tableSpaces = {Space::PageTable,
                                        Space::WindowPageTable};
} // namespace

StepArrays::StepArrays(StepLimits limits, const CacheGeometry &geometry,
                       uint32_t queryTile)
    : geometry(geometry), queryTile(queryTile) {
  auto add = [&](Space space, uint64_t items) {
    layout[space] = {totalBytes, alignUp(items * sizeof(int32_t), 256)};
    totalBytes += layout[space].size;
  };
  StepShape largest = limits.largestShape(queryTile);
  for (Space space :
       {Space::Tokens, Space::Positions, Space::PageLists, Space::RopeVariants})
    add(space, largest.tokens);
  add(Space::QueryTiles, uint64_t{2} * largest.queryTiles);
  add(Space::LogitRows, largest.logitRows);
  for (PoolIndex pool : geometry.pools())
    add(slotSpaces[pool], largest.tokens);
  for (PoolIndex pool : geometry.pools())
    add(tableSpaces[pool], uint64_t{std::min(limits.sequences, limits.tokens)} *
                               geometry.pagesFor(geometry.context));
}

void StepArrays::place(uint64_t address, Spaces &spaces) const {
  for (Space space : schema::EnumValuesSpace())
    if (layout[space].size)
      spaces[space] = {address + layout[space].address, layout[space].size};
}

uint64_t StepArrays::write(std::byte *block, const Batch &batch) const {
  auto array = [&](Space space) {
    return reinterpret_cast<int32_t *>(block + layout[space].address);
  };
  std::ranges::copy(batch.tokens, array(Space::Tokens));
  for (PoolIndex pool : geometry.pools())
    std::ranges::copy(batch.pages[pool], array(tableSpaces[pool]));

  int32_t *tiles = array(Space::QueryTiles);
  int32_t *logitRows = array(Space::LogitRows);
  uint32_t token = 0;
  uint32_t pageList = 0;
  for (auto [tokenCount, logitCount, end, ropeVariant] : batch.parts) {
    uint32_t position = end - tokenCount;
    for (PoolIndex pool : geometry.pools()) {
      const int32_t *pages = &batch.pages[pool][pageList];
      int32_t *slots = array(slotSpaces[pool]) + token;
      for (uint32_t at = position, size = geometry.pageTokens; at < end; ++at)
        *slots++ = pages[at / size] * size + at % size;
    }
    std::fill_n(array(Space::RopeVariants) + token, tokenCount, ropeVariant);

    for (uint32_t index = 0; index < tokenCount; ++index, ++token, ++position) {
      array(Space::Positions)[token] = position;
      array(Space::PageLists)[token] = pageList;

      uint32_t remaining = tokenCount - index;
      if (index % queryTile == 0) {
        *tiles++ = token;
        *tiles++ = std::min(queryTile, remaining);
      }
      if (remaining <= logitCount)
        *logitRows++ = token;
    }
    pageList += geometry.pagesFor(end);
  }
  return layout[tableSpaces[geometry.pools().back()]].address +
         pageList * sizeof(int32_t);
}

} // namespace llmc::runtime
