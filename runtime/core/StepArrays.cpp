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

uint64_t StepArrays::write(std::byte *block, std::span<const llmc_input> inputs,
                           const PagedCache &cache) const {
  auto array = [&](Space space) {
    return reinterpret_cast<int32_t *>(block + layout[space].address);
  };
  int32_t *tiles = array(Space::QueryTiles);
  int32_t *logitRows = array(Space::LogitRows);
  uint32_t token = 0;
  uint32_t pageList = 0;
  for (const llmc_input &input : inputs) {
    uint32_t end = cache.cachedLength(input.sequence);
    uint32_t position = end - input.token_count;
    for (PoolIndex pool : geometry.pools()) {
      std::span<const int32_t> pages = cache.pages(pool, input.sequence);
      std::ranges::copy(pages, array(tableSpaces[pool]) + pageList);
      int32_t *slots = array(slotSpaces[pool]) + token;
      for (uint32_t at = position, size = geometry.pageTokens; at < end; ++at)
        *slots++ = pages[at / size] * size + at % size;
    }
    std::fill_n(array(Space::RopeVariants) + token, input.token_count,
                cache.usesLongRope(input.sequence));

    for (uint32_t index = 0; index < input.token_count;
         ++index, ++token, ++position) {
      array(Space::Tokens)[token] = input.tokens[index];
      array(Space::Positions)[token] = position;
      array(Space::PageLists)[token] = pageList;

      uint32_t remaining = input.token_count - index;
      if (index % queryTile == 0) {
        *tiles++ = token;
        *tiles++ = std::min(queryTile, remaining);
      }
      if (remaining <= input.logit_count)
        *logitRows++ = token;
    }
    pageList += geometry.pagesFor(end);
  }
  return layout[tableSpaces[geometry.pools().back()]].address +
         pageList * sizeof(int32_t);
}

} // namespace llmc::runtime
