// A session's sequences: their tokens, and how much of each the cache holds.

#include "runtime/core/PagedCache.h"

#include "runtime/core/Arithmetic.h"

#include <algorithm>
#include <utility>

namespace llmc::runtime {
namespace {

PagePool makePool(const CacheGeometry &geometry, PoolIndex index) {
  uint32_t pages = geometry.pages[index];
  return {pages, geometry.sequences,
          pages ? geometry.pagesFor(geometry.context) : 0};
}

} // namespace

PagedCache::PagedCache(const CacheGeometry &geometry, uint32_t longRopeAfter)
    : geometry(geometry), longRopeAfter(longRopeAfter),
      sequences(geometry.sequences),
      pools{makePool(geometry, FullPool), makePool(geometry, WindowPool)} {
  for (Sequence &sequence : sequences)
    sequence.tokens.reserve(geometry.context);
  copies.reserve(pools.size() * geometry.sequences);
  tails.reserve(geometry.sequences);
}

const PagedCache::Sequence &PagedCache::find(llmc_sequence sequence) const {
  if (sequence >= sequences.size() || !sequences[sequence].live)
    fail(LLMC_INVALID_ARGUMENT, "sequence ", sequence, " does not exist");
  return sequences[sequence];
}

uint32_t PagedCache::length(llmc_sequence sequence) const {
  return find(sequence).tokens.size();
}

uint32_t PagedCache::cachedLength(llmc_sequence sequence) const {
  return find(sequence).cachedLength;
}

std::span<const int32_t> PagedCache::waiting(llmc_sequence sequence) const {
  return std::span(find(sequence).tokens).subspan(cachedLength(sequence));
}

bool PagedCache::usesLongRope(llmc_sequence sequence) const {
  return find(sequence).longRope;
}

llmc_sequence PagedCache::create() {
  auto unused = std::ranges::find(sequences, false, &Sequence::live);
  if (unused == sequences.end())
    fail(LLMC_CACHE_FULL, "all ", sequences.size(),
         " sequences are in use; free one, or load with more");
  unused->live = true;
  return unused - sequences.begin();
}

llmc_sequence PagedCache::fork(llmc_sequence parent) {
  const Sequence &original = find(parent);
  llmc_sequence child = create();
  sequences[child] = original;
  for (PagePool &pool : pools)
    pool.share(parent, child);
  return child;
}

void PagedCache::keepCached(llmc_sequence sequence, uint32_t length) {
  sequences[sequence].cachedLength = length;
  for (PagePool &pool : pools)
    pool.releaseFrom(sequence, geometry.pagesFor(length));
}

void PagedCache::truncate(llmc_sequence sequence, uint32_t newLength) {
  if (newLength > length(sequence))
    fail(LLMC_INVALID_ARGUMENT, "cannot truncate a sequence of ",
         length(sequence), " tokens to ", newLength);
  sequences[sequence].tokens.resize(newLength);
  sequences[sequence].expectedLength = 0;
  uint32_t kept = std::min(newLength, cachedLength(sequence));
  bool lacksWindow =
      geometry.window &&
      geometry.firstSeenBy(kept) < pools[WindowPool].firstHeld(sequence);
  keepCached(sequence, lacksWindow ? 0 : kept);
}

void PagedCache::free(llmc_sequence sequence) {
  truncate(sequence, 0);
  sequences[sequence].live = false;
}

void PagedCache::expect(llmc_sequence sequence, uint32_t newLength) {
  checkContext(sequence, newLength - std::min(newLength, length(sequence)));
  sequences[sequence].expectedLength = newLength;
}

void PagedCache::checkContext(llmc_sequence sequence, uint64_t tokens) const {
  if (!isWithin(length(sequence), tokens, geometry.context))
    fail(LLMC_CONTEXT_EXCEEDED, "a sequence of ", length(sequence) + tokens,
         " tokens does not fit the context of ", geometry.context,
         "; shorten it, or load with a longer context");
}

void PagedCache::checkInputs(std::span<const llmc_input> inputs) {
  ++checks;
  for (const llmc_input &input : inputs) {
    checkContext(input.sequence, input.token_count);
    if (std::exchange(sequences[input.sequence].lastCheck, checks) == checks)
      fail(LLMC_INVALID_ARGUMENT, "a step names sequence ", input.sequence,
           " twice");
  }
}

bool PagedCache::needsLongRope(const llmc_input &input) const {
  return longRopeAfter &&
         std::max(length(input.sequence) + input.token_count,
                  find(input.sequence).expectedLength) > longRopeAfter;
}

uint32_t PagedCache::countReusable(const llmc_input &input) const {
  return needsLongRope(input) == usesLongRope(input.sequence)
             ? cachedLength(input.sequence)
             : 0;
}

void PagedCache::checkPages(std::span<const llmc_input> inputs) {
  // A sequence needs each page that it writes for itself. Count as if it left
  // those that it has and took new ones: the last to leave one may keep it.
  uint64_t written = 0;
  tails.clear();
  for (const llmc_input &input : inputs) {
    uint32_t first = countReusable(input) / geometry.pageTokens;
    tails.push_back({input.sequence, first});
    written +=
        geometry.pagesFor(length(input.sequence) + input.token_count) - first;
  }
  PagePool &pool = pools[FullPool];
  if (uint64_t needed = written - pool.countFreedBy(tails);
      needed > pool.freeCount())
    fail(LLMC_CACHE_FULL, "the step needs ", needed, " cache pages and ",
         pool.freeCount(),
         " are free; free a sequence, or load with a larger cache");
}

void PagedCache::admit(std::span<const llmc_input> inputs) {
  checkInputs(inputs);
  checkPages(inputs);
  for (const llmc_input &input : inputs) {
    keepCached(input.sequence, countReusable(input));
    Sequence &sequence = sequences[input.sequence];
    sequence.longRope = needsLongRope(input);
    sequence.tokens.insert(sequence.tokens.end(), input.tokens,
                           input.tokens + input.token_count);
  }
}

void PagedCache::takePages(PoolIndex pool, const llmc_input &input) {
  uint32_t start = cachedLength(input.sequence);
  // A sequence only ever writes past its own end, so the one page that may need
  // copying is its last, when partly filled.
  if (start % geometry.pageTokens != 0)
    if (std::optional<PageCopy> copy = pools[pool].ownLast(input.sequence))
      copies.push_back({pool, *copy});
  pools[pool].growTo(input.sequence,
                     geometry.pagesFor(start + input.token_count));
}

std::span<const PoolCopy>
PagedCache::advance(std::span<const llmc_input> inputs) {
  copies.clear();
  for (const llmc_input &input : inputs) {
    for (PoolIndex pool : geometry.pools())
      takePages(pool, input);
    sequences[input.sequence].cachedLength += input.token_count;
  }
  return copies;
}

void PagedCache::slide(std::span<const llmc_input> inputs) {
  if (geometry.window)
    for (const llmc_input &input : inputs)
      pools[WindowPool].releaseBefore(
          input.sequence, geometry.firstKeptAt(cachedLength(input.sequence)));
}

} // namespace llmc::runtime
