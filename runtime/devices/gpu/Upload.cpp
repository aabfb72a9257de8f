// Brings a segment onto a card, verifying one chunk while another is copied.

#include "runtime/devices/gpu/Upload.h"

#include "runtime/schema/Format.h"

#include <algorithm>

namespace llmc::runtime {
namespace {

/// Eight threads' work, which is about what it takes to keep the bus busy.
constexpr uint64_t chunkBytes = 8 * schema::checksumPieceBytes;

} // namespace

Upload::Upload(const Driver &driver, const Artifact &artifact, uint32_t segment)
    : driver(driver), artifact(artifact), segment(segment),
      total(artifact.segment(segment).loaded_size()) {
  while (stages.size() < 2)
    stages.push_back(
        {driver.makePinned(std::min(chunkBytes, total)), driver.makeEvent()});
}

void Upload::run(StreamHandle stream, uint64_t address, ThreadPool &pool,
                 Host &host) {
  auto check = [&](Result result) {
    driver.check(result, "upload the weights");
  };
  for (uint64_t offset = 0; offset < total; offset += chunkBytes) {
    Stage &stage = stages[offset / chunkBytes % stages.size()];
    std::span chunk(static_cast<std::byte *>(stage.memory.get()),
                    std::min(chunkBytes, total - offset));
    check(driver.await(stage.copied.get()));
    artifact.unpack(segment, offset, chunk, pool);
    check(driver.upload(address + offset, chunk.data(), chunk.size(), stream));
    check(driver.recordEvent(stage.copied.get(), stream));
    host.advance(chunk.size());
  }
  check(driver.await(stream));
}

} // namespace llmc::runtime
