// The slots of one process, and the threads that take them through the steps.

#include "runtime/core/Team.h"

#include "runtime/core/Arithmetic.h"
#include "runtime/core/Slots.h"

#include <utility>

namespace llmc::runtime {

static std::deque<Slot> makeSlots(Devices devices,
                                  const llmc_session_options &options) {
  std::deque<Slot> slots;
  for (std::unique_ptr<Device> &device : devices)
    slots.emplace_back(std::move(device), options);
  return slots;
}

Team::Team(Devices devices, const llmc_session_options &options, Ranks ranks)
    : slots(makeSlots(std::move(devices), options)), ranks(ranks),
      isSplit(countSlots(plan()) > 1), exchange(plan(), ranks),
      done(slots.size()) {
  // One for each stage that there may be, and one that is being filled.
  const Layout &layout = slots.front().layout;
  while (queue.size() < countSlots(plan()) + isSplit)
    queue.emplace_back(layout.limits, layout.geometry);
}

Team::~Team() {
  if (std::ranges::any_of(done, [&](auto &count) { return count < submitted; }))
    exchange.cancel();
  stop();
  for (std::thread &thread : threads)
    thread.join();
  // After a failure, a device may still be reading another's outbox.
  if (failure && isSplit)
    for (Slot &slot : slots)
      slot.device->settle();
}

std::vector<SlotDescription> Team::describe() const {
  std::vector<SlotDescription> descriptions;
  descriptions.reserve(slots.size());
  for (const Slot &slot : slots)
    descriptions.push_back(slot.describe(ranks.own()));
  return descriptions;
}

void Team::blaming(const Slot &slot, const auto &action) const {
  try {
    action();
  } catch (const Error &error) {
    if (!isSplit || error.status == LLMC_CANCELLED)
      throw;
    fail(error.status, "slot ", slot.device->program.slot(), " (",
         slot.device->place, "): ", error.what());
  }
}

uint64_t Team::countWeightBytes() const {
  uint64_t bytes = 0;
  for (const Slot &slot : slots)
    bytes += slot.layout.memory.weights;
  return bytes;
}

void Team::checkMemory() const {
  for (const Slot &slot : slots) {
    // The user may name one card for several slots.
    Footprint sum{};
    for (const Slot &other : slots)
      if (other.device->place == slot.device->place) {
        Footprint part = other.layout.memory.footprint();
        sum = {checkedAdd(sum.weights, part.weights),
               checkedAdd(sum.cache, part.cache),
               checkedAdd(sum.scratch, part.scratch)};
      }
    blaming(slot, [&] { slot.device->checkRoom(sum); });
  }
}

void Team::load(Host &host) {
  for (Slot &slot : slots)
    blaming(slot, [&] { slot.load(host, exchange); });
  if (isSplit)
    for (size_t index = 0; index < slots.size(); ++index)
      threads.emplace_back(&Team::work, this, index);
}

void Team::runBatch(size_t index, uint64_t number) noexcept {
  try {
    Slot &slot = slots[index];
    blaming(slot, [&] { slot.run(queue[number % queue.size()], exchange); });
    ++done[index];
  } catch (...) {
    abandon();
  }
}

void Team::work(size_t index) {
  for (uint64_t number = 0;; ++number) {
    started.await([&] { return isStopped || submitted > number; });
    if (isStopped)
      return;
    runBatch(index, number);
    progressed.wake();
  }
}

void Team::awaitBacklogBelow(uint64_t batches) {
  if (isSplit)
    progressed.await([&] {
      return isStopped || std::ranges::all_of(done, [&](auto &count) {
               return submitted - count < batches;
             });
    });
  if (!isStopped)
    return;
  // The caller's samplers must not be in use once it has the error.
  for (std::thread &thread : std::exchange(threads, {}))
    thread.join();
  std::rethrow_exception(failure);
}

Batch &Team::nextBatch() {
  awaitBacklogBelow(queue.size());
  return queue[submitted % queue.size()];
}

void Team::submit() {
  uint64_t number = submitted++;
  if (isSplit)
    started.wake();
  else
    runBatch(0, number);
}

void Team::finish() { awaitBacklogBelow(1); }

void Team::abandon() noexcept {
  if (std::scoped_lock lock(failureMutex); !failure)
    failure = std::current_exception();
  stop();
  exchange.cancel();
}

void Team::stop() {
  isStopped = true;
  started.wake();
  progressed.wake();
}

} // namespace llmc::runtime
