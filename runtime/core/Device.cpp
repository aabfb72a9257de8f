// What all devices share: the order of a step's launches and transfers.

#include "runtime/core/Device.h"

#include "runtime/core/Exchange.h"

#include <utility>

namespace llmc::runtime {

void Device::runStretches(const Step &step) {
  uint32_t slot = program.slot();
  size_t launched = 0;
  const Transfer *arriving = nullptr;
  auto launchUpTo = [&](size_t end) {
    if (end > launched)
      launch(step, launched, end - launched);
    launched = end;
    // With the kernels queued behind the copy, this wait idles nothing.
    if (arriving) {
      awaitCopyIn();
      step.exchange->release(slot, *std::exchange(arriving, nullptr));
    }
  };
  for (const Transfer &transfer : step.transfers) {
    launchUpTo(transfer.before);
    if (transfer.message->sender() == slot) {
      copyOut(transfer.place, step.exchange->claimOutbox(transfer));
      step.exchange->send(transfer);
    } else {
      copyIn(step.exchange->receive(slot, transfer), transfer.place);
      arriving = &transfer;
    }
  }
  launchUpTo(step.launches.size());
}

} // namespace llmc::runtime
