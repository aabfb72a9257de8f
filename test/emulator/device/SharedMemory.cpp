// Checks each access to shared memory against the earlier ones.

#include "test/emulator/device/SharedMemory.h"

#include "test/emulator/device/Block.h"

#include <bit>
#include <cstring>

namespace llmc::emulator {

void SharedMemory::reset(size_t size) {
  bytes.assign(size, poison);
  histories.assign(size, History{});
  now = 0;
  passBarrier();
}

uint32_t SharedMemory::tick() {
  if (++now == inFlight)
    stop("a block has passed {} barriers; does its loop end?", now);
  return now;
}

size_t SharedMemory::offsetOf(const Lane &lane, uint64_t address,
                              size_t size) const {
  uint64_t offset = address - base;
  if (offset > bytes.size() || size > bytes.size() - offset)
    lane.fault("{} bytes at offset {} are outside the {} of shared memory",
               size, static_cast<int64_t>(offset), bytes.size());
  if (lane.needsAcquire)
    lane.fault("uses shared memory after a barrier with no acquire fence");
  return offset;
}

bool SharedMemory::races(const Lane &lane, Access access) const {
  if (access.time == now)
    return access.thread != lane.thread || access.repeated;
  return isOtherWaves(access) || access.time == inFlight;
}

void SharedMemory::report(const Lane &lane, size_t offset,
                          std::string_view action, Access earlier,
                          std::string_view earlierAction) const {
  unsigned thread = earlier.thread;
  if (earlier.time == inFlight)
    lane.fault("{} shared byte {} before thread {} has waited for its cp.async",
               action, offset, thread);
  lane.fault(
      "race: {} shared byte {}, which {} {} with no {} since", action, offset,
      thread == lane.thread ? "another lane" : fmt::format("thread {}", thread),
      earlierAction, earlier.time == now ? "wave barrier" : "barrier");
}

/// Adjacent bytes mostly have the same history, so `step` sees each run once.
template <typename Step>
void SharedMemory::update(size_t offset, size_t size, Step step) {
  History *history = histories.data();
  for (size_t end = offset + size; offset < end;) {
    auto before = std::bit_cast<uint64_t>(history[offset]);
    History after = step(offset, history[offset]);
    do
      history[offset++] = after;
    while (offset < end && std::bit_cast<uint64_t>(history[offset]) == before);
  }
}

const std::byte *SharedMemory::read(Lane &lane, uint64_t address, size_t size) {
  size_t offset = offsetOf(lane, address, size);
  update(offset, size, [&](size_t at, History past) {
    bool wroteItToo = past.write.time == now && past.write.repeated;
    if (races(lane, past.write) && !wroteItToo)
      report(lane, at, "reads", past.write, "wrote");
    // Another wave's read is kept, since it races with more than this one.
    if (past.read.time == now)
      past.read.repeated |= past.read.thread != lane.thread;
    else if (!isOtherWaves(past.read))
      past.read = {lane.thread, false, now};
    return past;
  });
  return &bytes[offset];
}

void SharedMemory::checkWrite(const Lane &lane, size_t offset,
                              History past) const {
  if (races(lane, past.write))
    report(lane, offset, "writes", past.write, "wrote");
  if (races(lane, past.read))
    report(lane, offset, "writes", past.read, "read");
}

void SharedMemory::write(Lane &lane, uint64_t address, size_t size,
                         const std::byte *data) {
  size_t offset = offsetOf(lane, address, size);
  update(offset, size, [&](size_t at, History past) {
    // Threads may all store one value, as they do after a reduction.
    bool repeated = races(lane, past.write) && past.write.time != inFlight &&
                    std::memcmp(&bytes[offset], data, size) == 0;
    if (!repeated)
      checkWrite(lane, at, past);
    return History{{lane.thread, repeated, now}, past.read};
  });
  std::memcpy(&bytes[offset], data, size);
  lane.needsRelease = true;
}

void SharedMemory::startCopy(Lane &lane, uint64_t address, size_t size) {
  update(offsetOf(lane, address, size), size, [&](size_t at, History past) {
    checkWrite(lane, at, past);
    return History{{lane.thread, false, inFlight}, {}};
  });
}

void SharedMemory::finishCopy(Lane &lane, uint64_t address, size_t size,
                              const std::byte *data) {
  size_t offset = address - base;
  std::fill_n(&histories[offset], size, History{{lane.thread, false, now}, {}});
  std::memcpy(&bytes[offset], data, size);
}

} // namespace llmc::emulator
