// One session over several processes, its ranks, on one machine or several.
//
// Rank 0 creates the session and uses it like any other. Each other rank serves
// its share of the model's slots meanwhile. All open the same artifact, and
// each reads only its own weights. libllmc does no networking: the program
// gives it a transport, such as the one of libllmc-mpi.

#ifndef LLMC_RANKS_H
#define LLMC_RANKS_H

#include "llmc/llmc.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(readability-identifier-naming): C's customs apply here.

/// Carries messages between ranks. Those from one rank to another on one
/// channel arrive in order. Several threads call it at once.
///
/// `send` and `receive` return NULL, or else why they failed, in a text that
/// lasts as long as the transport. Once a rank has cancelled or is lost, the
/// calls of all ranks must fail, or their processes must end.
typedef struct llmc_transport {
  void *user;
  uint32_t rank;
  uint32_t rank_count;
  /// How many lower ranks share this machine. They get its first GPUs.
  uint32_t local_rank;
  /// Copies the bytes, and does not wait for the receiver.
  const char *(*send)(void *user, uint32_t to, uint32_t channel,
                      const void *data, size_t size);
  /// Waits for the next message, which has `size` bytes.
  const char *(*receive)(void *user, uint32_t from, uint32_t channel,
                         void *data, size_t size);
  /// Makes all calls fail, those that are waiting too.
  void (*cancel)(void *user);
} llmc_transport;

/// `llmc_session_create_monitored` for rank 0. The transport must outlive the
/// session, and serves no other. The session cannot profile.
LLMC_API llmc_status llmc_session_lead(const llmc_artifact *artifact,
                                       const llmc_session_options *options,
                                       const llmc_monitor *monitor,
                                       const llmc_transport *transport,
                                       llmc_session **session);

/// For each other rank. Returns when rank 0 has freed its session, or has
/// failed to create it. Of the options only `device` and `threads` count; the
/// rest are rank 0's. `options` and `monitor` may be NULL.
LLMC_API llmc_status llmc_session_follow(const llmc_artifact *artifact,
                                         const llmc_session_options *options,
                                         const llmc_monitor *monitor,
                                         const llmc_transport *transport);

// NOLINTEND(readability-identifier-naming)

#ifdef __cplusplus
}
#endif

#endif // LLMC_RANKS_H
