// Carries a plan's messages from slot to slot, through host memory.

#pragma once

#include "runtime/core/Ranks.h"
#include "runtime/core/Schedule.h"
#include "runtime/core/Signal.h"

#include <atomic>

namespace llmc::runtime {

class Device;

/// A sender writes its rows to its one outbox. Receivers in this process read
/// them there, and those of other ranks get a copy in an inbox of their own.
/// Each slot calls from its own thread.
class Exchange {
public:
  Exchange(const schema::Plan &plan, Ranks ranks);

  /// Takes the boxes of the device's slot from it, for steps within `limits`.
  void attach(Device &device, StepLimits limits);

  /// The sender's outbox, once all have released its last message.
  std::byte *claimOutbox(const Transfer &transfer);
  /// Offers what is in the outbox.
  void send(const Transfer &transfer);
  /// Waits for the rows. They stay until `release`.
  const std::byte *receive(uint32_t slot, const Transfer &transfer);
  void release(uint32_t slot, const Transfer &transfer);

  /// Makes every wait throw, from now on.
  void cancel();

private:
  struct Station {
    uint32_t rank = 0;
    std::byte *outbox = nullptr;
    std::byte *inbox = nullptr;
    /// The receivers that have not released the outbox.
    std::atomic<uint32_t> readers = 0;
    Signal signal;
  };

  bool isHere(uint32_t slot) const {
    return stations[slot].rank == ranks.own();
  }
  size_t routeOf(uint32_t sender, uint32_t receiver) const {
    return sender * stations.size() + receiver;
  }
  uint32_t channelOf(uint32_t sender, uint32_t receiver) const {
    return Ranks::orderChannel + 1 + routeOf(sender, receiver);
  }
  void await(uint32_t slot, const auto &condition);

  const schema::Plan &plan;
  Ranks ranks;
  std::vector<Station> stations;
  /// For each route, whether the sender's outbox holds news for the receiver.
  std::vector<std::atomic<bool>> isOffered;
  std::atomic<bool> isCancelled = false;
};

} // namespace llmc::runtime
