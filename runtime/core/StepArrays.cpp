// Lays out and writes the int32 arrays that describe a step to its kernels.

#include "runtime/core/StepArrays.h"

#include "runtime/core/Arithmetic.h"

#include <algorithm>

namespace llmc::runtime {

using schema::Space;

StepArrays::StepArrays(StepLimits limits, CacheGeometry geometry,
                       uint32_t queryTile)
    : pageTokens(geometry.pageTokens), queryTile(queryTile) {
  auto add = [&](Space space, uint64_t items) {
    layout[space] = {totalBytes, alignUp(items * sizeof(int32_t), 256)};
    totalBytes += layout[space].size;
  };
  StepShape largest = limits.largestShape(queryTile);
  for (Space space :
       {Space::Tokens, Space::Positions, Space::Slots, Space::PageLists})
    add(space, largest.tokens);
  add(Space::QueryTiles, uint64_t{2} * largest.queryTiles);
  add(Space::LogitRows, largest.logitRows);
  add(Space::PageTable, uint64_t{std::min(limits.sequences, limits.tokens)} *
                            geometry.pagesFor(geometry.context));
}

void StepArrays::place(uint64_t address, Spaces &spaces) {
  for (Space space : schema::EnumValuesSpace())
    if (space >= Space::Tokens)
      spaces[space] = {address + layout[space].address, layout[space].size};
}

uint64_t StepArrays::write(std::byte *block, std::span<const llmc_input> inputs,
                           const PagedCache &cache) {
  auto array = [&](Space space) {
    return reinterpret_cast<int32_t *>(block + layout[space].address);
  };
  int32_t *tiles = array(Space::QueryTiles);
  int32_t *logitRows = array(Space::LogitRows);
  uint32_t token = 0;
  uint32_t pageList = 0;
  for (const llmc_input &input : inputs) {
    std::span<const int32_t> pages = cache.pages(input.sequence);
    std::ranges::copy(pages, array(Space::PageTable) + pageList);

    uint32_t position = cache.length(input.sequence) - input.token_count;
    for (uint32_t index = 0; index < input.token_count;
         ++index, ++token, ++position) {
      array(Space::Tokens)[token] = input.tokens[index];
      array(Space::Positions)[token] = position;
      array(Space::Slots)[token] =
          pages[position / pageTokens] * pageTokens + position % pageTokens;
      array(Space::PageLists)[token] = pageList;

      uint32_t remaining = input.token_count - index;
      if (index % queryTile == 0) {
        *tiles++ = token;
        *tiles++ = std::min(queryTile, remaining);
      }
      if (remaining <= input.logit_count)
        *logitRows++ = token;
    }
    pageList += pages.size();
  }
  return layout[Space::PageTable].address + pageList * sizeof(int32_t);
}

} // namespace llmc::runtime
