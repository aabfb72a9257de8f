// The pages of a session's cache, which are the same on all its devices.

#pragma once

#include "llmc/llmc.h"
#include "runtime/schema/artifact_generated.h"

#include <array>
#include <span>

namespace llmc::runtime {

/// Numbers the pools as the schema does.
enum PoolIndex : uint8_t { FullPool, WindowPool };

template <typename Value>
using PerPool = std::array<Value, 2>;

/// Slots and page table entries are int32.
inline constexpr uint64_t maxCacheTokens = INT32_MAX;

struct CacheGeometry {
  /// `options` have their defaults filled in, but for `cache_tokens`.
  CacheGeometry(const schema::Plan &plan, const llmc_session_options &options);

  /// A sequence keeps this many pages' worth of tokens behind its window, so
  /// that a draft or a last few tokens can be dropped at no cost.
  static constexpr uint32_t slackPages = 2;

  /// Those that the model has.
  std::span<const PoolIndex> pools() const;

  uint32_t pagesFor(uint32_t tokens) const;
  /// The first page that sliding-window layers read for a token.
  uint32_t firstSeenBy(uint32_t position) const;
  /// The first that a sequence keeps for them.
  uint32_t firstKeptAt(uint32_t length) const;

  uint32_t sequences;
  uint32_t context;
  uint32_t pageTokens;
  /// The widest of `WindowPool` on any device; 0 if there is none.
  uint32_t window = 0;
  /// `WindowPool` never lacks pages unless `FullPool` does, so that one alone
  /// decides whether a step fits. It does so even if its pages have no bytes.
  PerPool<uint32_t> pages{};
};

} // namespace llmc::runtime
