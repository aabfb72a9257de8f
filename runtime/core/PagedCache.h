// A session's sequences: their tokens, and how much of each the cache holds.

#pragma once

#include "runtime/core/CacheGeometry.h"
#include "runtime/core/PagePool.h"

namespace llmc::runtime {

struct PoolCopy {
  PoolIndex pool;
  PageCopy pages;
};

/// Tokens enter in two phases. `admit` adds them to their sequences, where they
/// wait, and is the last thing that can refuse them. `advance` gives waiting
/// tokens their pages, a step's worth at a time.
///
/// The cache can become useless to a sequence: it is cut back to where its
/// window's pages are gone, or it changes between RoPE's short and long
/// frequencies. It then gives up its pages, and all its tokens wait again.
///
/// No page is touched here. Nothing allocates after construction, and a call
/// that throws has no effect.
class PagedCache {
public:
  /// `longRopeAfter` is 0 for a model with one set of frequencies.
  PagedCache(const CacheGeometry &geometry, uint32_t longRopeAfter);

  llmc_sequence create();
  llmc_sequence fork(llmc_sequence parent);
  void truncate(llmc_sequence sequence, uint32_t length);
  void free(llmc_sequence sequence);
  /// Lets RoPE's frequencies be those of this length, until a truncation.
  void expect(llmc_sequence sequence, uint32_t length);

  uint32_t length(llmc_sequence sequence) const;
  /// How many of the first tokens have their pages.
  uint32_t cachedLength(llmc_sequence sequence) const;
  std::span<const int32_t> waiting(llmc_sequence sequence) const;
  bool usesLongRope(llmc_sequence sequence) const;
  std::span<const int32_t> pages(PoolIndex pool, llmc_sequence sequence) const {
    return pools[pool].pages(sequence);
  }

  /// Throws unless the sequence can take `tokens` more within the context.
  void checkContext(llmc_sequence sequence, uint64_t tokens) const;

  /// The pages then suffice for all that waits in these sequences.
  void admit(std::span<const llmc_input> inputs);
  /// For the first `token_count` waiting tokens of each input's sequence.
  /// Returns the copies to make before the step, valid until the next call.
  std::span<const PoolCopy> advance(std::span<const llmc_input> inputs);
  /// After their step, gives back the pages that have left the window.
  void slide(std::span<const llmc_input> inputs);

private:
  struct Sequence {
    bool live = false;
    /// Of the keys in the cache.
    bool longRope = false;
    /// The last call of `checkInputs` that named it.
    uint64_t lastCheck = 0;
    uint32_t cachedLength = 0;
    uint32_t expectedLength = 0;
    std::vector<int32_t> tokens;
  };

  const Sequence &find(llmc_sequence sequence) const;
  bool needsLongRope(const llmc_input &input) const;
  /// How many cached tokens are still good once `input` is added.
  uint32_t countReusable(const llmc_input &input) const;
  void checkInputs(std::span<const llmc_input> inputs);
  void checkPages(std::span<const llmc_input> inputs);
  void keepCached(llmc_sequence sequence, uint32_t length);
  void takePages(PoolIndex pool, const llmc_input &input);

  CacheGeometry geometry;
  uint32_t longRopeAfter;
  std::vector<Sequence> sequences;
  PerPool<PagePool> pools;
  std::vector<PoolCopy> copies;
  std::vector<PagePool::Tail> tails;
  uint64_t checks = 0;
};

} // namespace llmc::runtime
