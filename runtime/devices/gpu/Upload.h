// Brings a segment onto a card, verifying one chunk while another is copied.

#pragma once

#include "runtime/core/Artifact.h"
#include "runtime/devices/gpu/Driver.h"

namespace llmc::runtime {

/// The card is current whenever this is made, used or destroyed. After a
/// failure, it must be kept until the stream's work has ended.
class Upload {
public:
  Upload(const Driver &driver, const Artifact &artifact, uint32_t segment);

  /// Returns when the segment is at `address`.
  void run(StreamHandle stream, uint64_t address, ThreadPool &pool, Host &host);

private:
  /// Pinned memory, from which a card copies by itself and at full speed.
  struct Stage {
    Owned<void *> memory;
    Owned<EventHandle> copied;
  };

  const Driver &driver;
  const Artifact &artifact;
  uint32_t segment;
  uint64_t total;
  std::vector<Stage> stages;
};

} // namespace llmc::runtime
