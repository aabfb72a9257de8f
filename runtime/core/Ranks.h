// The processes that share a session: who has which slot, and how to reach it.

#pragma once

#include "llmc/ranks.h"
#include "runtime/core/Mapping.h"
#include "runtime/schema/artifact_generated.h"

namespace llmc::runtime {

class Ranks {
public:
  /// This process alone.
  Ranks() = default;
  explicit Ranks(const llmc_transport &transport);

  uint32_t own() const { return transport.rank; }
  uint32_t count() const { return transport.rank_count; }
  /// A machine's ranks count as adjacent, as `mpirun` deals them by default.
  bool isEarlierOnMachine(uint32_t rank) const {
    return rank < own() && own() - rank <= transport.local_rank;
  }

  /// The slots are cut into even runs. Rank 0 has the run with the logits, so
  /// that they never cross the network; rank 1 has the next, around the end.
  /// Throws if a rank would have none.
  uint32_t findOwner(const schema::Plan &plan, uint32_t slot) const;

  void send(uint32_t to, uint32_t channel, Bytes bytes) const;
  void receive(uint32_t from, uint32_t channel,
               std::span<std::byte> bytes) const;
  /// Ends the waits of this rank, and in time those of the others.
  void cancel() const;

  /// For rank 0's orders and their answers. The others are the `Exchange`'s.
  static constexpr uint32_t orderChannel = 0;

private:
  llmc_transport transport = {.rank_count = 1};
};

} // namespace llmc::runtime
