// Brings a segment onto a card, verifying one chunk while another is copied.

#include "runtime/devices/gpu/Upload.h"

#include "runtime/schema/Format.h"

#include <algorithm>

namespace llmc::runtime {
namespace {

/// Eight threads' work, which is about what it takes to keep the bus busy.
constexpr uint64_t chunkBytes = 8 * schema::checksumPieceBytes;

/// Pinned memory, from which a card copies by itself and at full speed.
class Stage {
public:
  Stage(const Driver &driver, uint64_t bytes)
      : driver(driver), memory(driver.makePinned(bytes)),
        copied(driver.makeEvent()) {}
  /// After a failure, a copy may still be reading it.
  ~Stage() { driver.awaitEvent(copied.get()); }

  /// Waits until the last copy has ended.
  std::byte *acquire() {
    driver.check(driver.awaitEvent(copied.get()), action);
    return static_cast<std::byte *>(memory.get());
  }

  void send(uint64_t address, uint64_t bytes, StreamHandle stream) {
    driver.check(driver.upload(address, memory.get(), bytes, stream), action);
    driver.check(driver.recordEvent(copied.get(), stream), action);
  }

  static constexpr const char *action = "upload the weights";

private:
  const Driver &driver;
  Owned<void *> memory;
  Owned<EventHandle> copied;
};

} // namespace

void uploadSegment(const Driver &driver, StreamHandle stream,
                   const Artifact &artifact, uint32_t segment, uint64_t address,
                   ThreadPool &pool, Host &host) {
  uint64_t total = artifact.segment(segment).loaded_size();
  uint64_t largest = std::min(chunkBytes, total);
  std::array stages = {Stage(driver, largest), Stage(driver, largest)};
  for (uint64_t offset = 0; offset < total; offset += chunkBytes) {
    Stage &stage = stages[offset / chunkBytes % stages.size()];
    uint64_t bytes = std::min(chunkBytes, total - offset);
    artifact.unpack(segment, offset, {stage.acquire(), bytes}, pool);
    stage.send(address + offset, bytes, stream);
    host.advance(bytes);
  }
  driver.check(driver.synchronize(stream), Stage::action);
}

} // namespace llmc::runtime
