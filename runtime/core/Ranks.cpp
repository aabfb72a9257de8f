// The processes that share a session: who has which slot, and how to reach it.

#include "runtime/core/Ranks.h"

#include "runtime/core/Error.h"
#include "runtime/core/Slots.h"

namespace llmc::runtime {

Ranks::Ranks(const llmc_transport &given) : transport(given) {
  if (own() >= count() || !given.send || !given.receive || !given.cancel)
    fail(LLMC_INVALID_ARGUMENT,
         "a transport needs a rank below its count, and all its functions");
}

uint32_t Ranks::findOwner(const schema::Plan &plan, uint32_t slot) const {
  uint32_t dealt = countMainSlots(plan);
  if (count() > dealt)
    fail(LLMC_INVALID_ARGUMENT, count(), " ranks cannot share a model that is ",
         dealt == 1 ? "compiled for one device"
                    : concatenate("split over ", dealt, " devices"),
         "; start fewer, or compile it with --pp ", count());
  auto runOf = [&](uint32_t index) {
    return std::min(index, dealt - 1) * count() / dealt;
  };
  return (runOf(slot) + count() - runOf(plan.logits_slot())) % count();
}

void Ranks::send(uint32_t to, uint32_t channel, Bytes bytes) const {
  if (const char *reason = transport.send(transport.user, to, channel,
                                          bytes.data(), bytes.size()))
    fail(LLMC_DEVICE_ERROR, "cannot send to rank ", to, ": ", reason);
}

void Ranks::receive(uint32_t from, uint32_t channel,
                    std::span<std::byte> bytes) const {
  if (const char *reason = transport.receive(transport.user, from, channel,
                                             bytes.data(), bytes.size()))
    fail(LLMC_DEVICE_ERROR, "cannot receive from rank ", from, ": ", reason);
}

void Ranks::cancel() const {
  if (transport.cancel)
    transport.cancel(transport.user);
}

} // namespace llmc::runtime
