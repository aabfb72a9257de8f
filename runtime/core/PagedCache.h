// Keeps account of which cache pages each sequence holds. It touches none.

#pragma once

#include "llmc/llmc.h"

#include <cstdint>
#include <span>
#include <vector>

namespace llmc::runtime {

struct CacheGeometry {
  uint32_t pageTokens;
  uint32_t pages;
  uint32_t sequences;
  uint32_t context;

  uint32_t pagesFor(uint32_t tokens) const;
};

struct PageCopy {
  int32_t from;
  int32_t to;
};

/// Forks share pages by count. A sequence only ever writes past its own end,
/// so the one page that may need copying is its last, when partly filled.
/// Nothing allocates after construction, and a call that throws has no effect.
class PagedCache {
public:
  explicit PagedCache(CacheGeometry geometry);

  llmc_sequence create();
  llmc_sequence fork(llmc_sequence parent);
  void truncate(llmc_sequence sequence, uint32_t length);
  void free(llmc_sequence sequence);

  uint32_t length(llmc_sequence sequence) const;
  std::span<const int32_t> pages(llmc_sequence sequence) const;

  /// Throws unless the sequence can take `tokens` more within the context.
  void checkContext(llmc_sequence sequence, uint64_t tokens) const;

  /// Lengthens each input's sequence by its tokens, in pages of its own.
  /// Returns the copies to make before the step, valid until the next call.
  std::span<const PageCopy> extend(std::span<const llmc_input> inputs);

private:
  struct Sequence {
    bool live = false;
    /// The last call of `checkInputs` that named it.
    uint64_t lastCheck = 0;
    uint32_t length = 0;
    std::vector<int32_t> pages;
  };

  void checkLive(llmc_sequence sequence) const;
  void checkInputs(std::span<const llmc_input> inputs);
  uint64_t countPagesNeeded(std::span<const llmc_input> inputs);
  bool endsWithinPage(const Sequence &sequence) const;
  int32_t takePage();

  CacheGeometry geometry;
  std::vector<Sequence> sequences;
  /// For each page, how many sequences hold it.
  std::vector<uint32_t> holders;
  std::vector<int32_t> freePages;
  std::vector<PageCopy> copies;
  uint64_t checks = 0;
};

} // namespace llmc::runtime
