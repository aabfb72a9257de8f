// Keeps account of which cache pages each sequence holds. It touches none.

#include "runtime/core/PagedCache.h"

#include "runtime/core/Arithmetic.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace llmc::runtime {

uint32_t CacheGeometry::pagesFor(uint32_t tokens) const {
  return ceilDivide(tokens, pageTokens);
}

PagedCache::PagedCache(CacheGeometry geometry)
    : geometry(geometry), sequences(geometry.sequences),
      holders(geometry.pages), freePages(geometry.pages) {
  // Taking from the back hands out low pages first and reuses warm ones, so
  // the rest of the cache may never be touched.
  std::iota(freePages.rbegin(), freePages.rend(), 0);
  for (Sequence &sequence : sequences)
    sequence.pages.reserve(geometry.pagesFor(geometry.context));
  copies.reserve(geometry.sequences);
}

void PagedCache::checkLive(llmc_sequence sequence) const {
  if (sequence >= sequences.size() || !sequences[sequence].live)
    fail(LLMC_INVALID_ARGUMENT, "sequence ", sequence, " does not exist");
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
  checkLive(parent);
  llmc_sequence child = create();
  sequences[child].length = sequences[parent].length;
  for (int32_t page : sequences[parent].pages) {
    sequences[child].pages.push_back(page);
    ++holders[page];
  }
  return child;
}

void PagedCache::truncate(llmc_sequence sequence, uint32_t newLength) {
  if (newLength > length(sequence))
    fail(LLMC_INVALID_ARGUMENT, "cannot truncate a sequence of ",
         length(sequence), " tokens to ", newLength);
  sequences[sequence].length = newLength;
  std::vector<int32_t> &held = sequences[sequence].pages;
  for (; held.size() > geometry.pagesFor(newLength); held.pop_back())
    if (--holders[held.back()] == 0)
      freePages.push_back(held.back());
}

void PagedCache::free(llmc_sequence sequence) {
  truncate(sequence, 0);
  sequences[sequence].live = false;
}

uint32_t PagedCache::length(llmc_sequence sequence) const {
  checkLive(sequence);
  return sequences[sequence].length;
}

std::span<const int32_t> PagedCache::pages(llmc_sequence sequence) const {
  checkLive(sequence);
  return sequences[sequence].pages;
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

bool PagedCache::endsWithinPage(const Sequence &sequence) const {
  return sequence.length % geometry.pageTokens != 0;
}

uint64_t PagedCache::countPagesNeeded(std::span<const llmc_input> inputs) {
  // If all of a page's holders write to it, the last keeps the original. So
  // let each writer leave its page, count those who leave others behind, and
  // then put them back.
  uint64_t needed = 0;
  for (const llmc_input &input : inputs) {
    const Sequence &sequence = sequences[input.sequence];
    needed += geometry.pagesFor(sequence.length + input.token_count) -
              sequence.pages.size();
    if (endsWithinPage(sequence) && --holders[sequence.pages.back()] > 0)
      ++needed;
  }
  for (const llmc_input &input : inputs)
    if (endsWithinPage(sequences[input.sequence]))
      ++holders[sequences[input.sequence].pages.back()];
  return needed;
}

int32_t PagedCache::takePage() {
  int32_t page = freePages.back();
  freePages.pop_back();
  holders[page] = 1;
  return page;
}

std::span<const PageCopy>
PagedCache::extend(std::span<const llmc_input> inputs) {
  checkInputs(inputs);
  if (uint64_t needed = countPagesNeeded(inputs); needed > freePages.size())
    fail(LLMC_CACHE_FULL, "the step needs ", needed, " cache pages and ",
         freePages.size(),
         " are free; free a sequence, or load with a larger cache");

  copies.clear();
  for (const llmc_input &input : inputs) {
    Sequence &sequence = sequences[input.sequence];
    if (endsWithinPage(sequence) && holders[sequence.pages.back()] > 1) {
      int32_t shared = std::exchange(sequence.pages.back(), takePage());
      --holders[shared];
      copies.push_back({shared, sequence.pages.back()});
    }
    sequence.length += input.token_count;
    while (sequence.pages.size() < geometry.pagesFor(sequence.length))
      sequence.pages.push_back(takePage());
  }
  return copies;
}

} // namespace llmc::runtime
