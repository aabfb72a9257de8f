// Carries a plan's messages from slot to slot, through host memory.

#include "runtime/core/Exchange.h"

#include "runtime/core/Device.h"
#include "runtime/core/Slots.h"

namespace llmc::runtime {

Exchange::Exchange(const schema::Plan &plan, Ranks ranks)
    : plan(plan), ranks(ranks), stations(countSlots(plan)),
      isOffered(stations.size() * stations.size()) {
  for (uint32_t slot = 0; slot < stations.size(); ++slot)
    stations[slot].rank = ranks.findOwner(plan, slot);
}

void Exchange::attach(Device &device, StepLimits limits) {
  if (!plan.messages())
    return;
  uint32_t slot = device.program.slot();
  uint64_t sent = 0, received = 0;
  for (const schema::Message *message : *plan.messages()) {
    uint64_t bytes = countBytes(*message, {limits.tokens, limits.logitRows});
    if (message->sender() == slot)
      sent = std::max(sent, bytes);
    else if (!isHere(message->sender()) && isReceiver(*message, slot))
      received = std::max(received, bytes);
  }
  stations[slot].outbox = device.makeMailbox(sent);
  stations[slot].inbox = device.makeMailbox(received);
}

void Exchange::await(uint32_t slot, const auto &condition) {
  stations[slot].signal.await([&] { return isCancelled || condition(); });
  if (isCancelled)
    fail(LLMC_DEVICE_ERROR, "another device has failed");
}

std::byte *Exchange::claimOutbox(const Transfer &transfer) {
  uint32_t sender = transfer.message->sender();
  await(sender, [&] { return stations[sender].readers == 0; });
  return stations[sender].outbox;
}

void Exchange::send(const Transfer &transfer) {
  uint32_t sender = transfer.message->sender();
  for (uint32_t receiver : *transfer.message->receivers()) {
    if (isHere(receiver)) {
      ++stations[sender].readers;
      isOffered[routeOf(sender, receiver)] = true;
      stations[receiver].signal.wake();
    } else {
      ranks.send(stations[receiver].rank, channelOf(sender, receiver),
                 {stations[sender].outbox, transfer.place.size});
    }
  }
}

const std::byte *Exchange::receive(uint32_t slot, const Transfer &transfer) {
  uint32_t sender = transfer.message->sender();
  if (!isHere(sender)) {
    ranks.receive(stations[sender].rank, channelOf(sender, slot),
                  {stations[slot].inbox, transfer.place.size});
    return stations[slot].inbox;
  }
  await(slot, [&] { return isOffered[routeOf(sender, slot)].load(); });
  return stations[sender].outbox;
}

void Exchange::release(uint32_t slot, const Transfer &transfer) {
  uint32_t sender = transfer.message->sender();
  if (!isHere(sender))
    return;
  isOffered[routeOf(sender, slot)] = false;
  if (--stations[sender].readers == 0)
    stations[sender].signal.wake();
}

void Exchange::cancel() {
  isCancelled = true;
  for (Station &station : stations)
    station.signal.wake();
  ranks.cancel();
}

} // namespace llmc::runtime
