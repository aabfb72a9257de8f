// Messages between the processes of an `mpirun`, with no wait that cannot end.

#pragma once

#include "runtime/core/Mapping.h"

#include <mpi.h>

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

namespace llmc::runtime {

/// MPI's own waits spin, cannot be cancelled, and last for ever if a machine
/// falls silent. So all waits here poll. A thread of its own keeps large sends
/// moving, and trades a beat each second between rank 0 and each other rank.
///
/// Any thread may call. After one failure, all calls throw, and MPI is left
/// alone: it may still hold a buffer that is gone.
class World {
public:
  explicit World(uint32_t timeoutSeconds);

  void send(int to, uint32_t channel, Bytes bytes);
  void receive(int from, uint32_t channel, std::span<std::byte> bytes);
  /// Records the reason, unless there is an earlier one, and returns that.
  const char *abandon(const char *reason);
  void finish();

  int rank = 0, size = 0, localRank = 0;

private:
  using Lock = std::unique_lock<std::mutex>;

  struct Outgoing {
    std::vector<std::byte> bytes;
    MPI_Request request;
  };

  /// Throws after a failure.
  Lock enter();
  /// `isDone` is called under the lock.
  void poll(const auto &isDone);

  // These need the lock.
  void post(int to, int tag, Bytes bytes);
  void retireSends();
  void tradeBeats();

  void watch();

  uint32_t timeoutSeconds;
  std::mutex mutex;
  std::string failure;
  std::list<Outgoing> outgoing;
  /// For each rank, the beats that were sent to it since its last one came. A
  /// clock would blame the others after the whole job has been suspended.
  std::vector<uint32_t> unanswered;
  bool isFinishing = false;
  std::condition_variable hasWork;
  std::thread watcher;
};

} // namespace llmc::runtime
