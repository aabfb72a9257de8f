// The pages of a session's cache, which are the same on all its devices.

#include "runtime/core/CacheGeometry.h"

#include "runtime/core/Arithmetic.h"

#include <algorithm>

namespace llmc::runtime {

CacheGeometry::CacheGeometry(const schema::Plan &plan,
                             const llmc_session_options &options)
    : sequences(options.sequences), context(options.context),
      // A graph with no attention may have no pool.
      pageTokens(options.context) {
  for (const schema::Program *program : *plan.programs())
    for (const schema::Pool *pool : *program->pools()) {
      pageTokens = pool->page_tokens();
      window = std::max(window, pool->window());
    }

  pages[FullPool] = sequences * pagesFor(context);
  if (options.cache_tokens)
    pages[FullPool] = std::min(pages[FullPool], pagesFor(options.cache_tokens));
  checkLimit("tokens of cache", uint64_t{pages[FullPool]} * pageTokens,
             maxCacheTokens);
  if (!window)
    return;

  // During a step, a sequence has what its first new token sees, the slack, its
  // share of the step, and the rest of a page at either end.
  uint64_t held = (window - 1) + uint64_t{slackPages} * pageTokens +
                  uint64_t{2} * (pageTokens - 1);
  // Each page in use has a counterpart of its own in the full pool.
  pages[WindowPool] = std::min<uint64_t>(
      (sequences * held + options.step_tokens) / pageTokens, pages[FullPool]);
}

std::span<const PoolIndex> CacheGeometry::pools() const {
  static constexpr PerPool<PoolIndex> all = {FullPool, WindowPool};
  return std::span(all).first(window ? 2 : 1);
}

uint32_t CacheGeometry::pagesFor(uint32_t tokens) const {
  return ceilDivide(tokens, pageTokens);
}

uint32_t CacheGeometry::firstSeenBy(uint32_t position) const {
  return (position - std::min(position, window - 1)) / pageTokens;
}

uint32_t CacheGeometry::firstKeptAt(uint32_t length) const {
  return std::max(firstSeenBy(length), slackPages) - slackPages;
}

} // namespace llmc::runtime
