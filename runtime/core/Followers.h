// Both ends of the orders by which rank 0 leads the other ranks.

#pragma once

#include "runtime/core/Team.h"

namespace llmc::runtime {

/// Rank 0's end. Each call gives an order to every other rank, if there is any.
/// They answer `open` and `load`, and run steps as fast as their messages come.
class Followers {
public:
  explicit Followers(Ranks ranks);
  Followers(const Followers &) = delete;
  /// Dismisses them.
  ~Followers();

  /// Returns when all have opened their devices and found room on them.
  std::vector<SlotDescription> open(const Artifact &artifact,
                                    const schema::Plan &plan,
                                    const llmc_session_options &options) const;
  void startLoading() const;
  void awaitLoading() const;
  void run(const Batch &batch) const;

  const Ranks ranks;
};

/// The other end. Returns when it is dismissed. `own.threads` is not 0.
void follow(const Artifact &artifact, const llmc_session_options &own,
            Host host, Ranks ranks);

} // namespace llmc::runtime
