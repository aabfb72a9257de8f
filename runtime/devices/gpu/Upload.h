// Brings a segment onto a card, verifying one chunk while another is copied.

#pragma once

#include "runtime/core/Artifact.h"
#include "runtime/devices/gpu/Driver.h"

namespace llmc::runtime {

/// The card is current. Returns when the segment is at `address`.
void uploadSegment(const Driver &driver, StreamHandle stream,
                   const Artifact &artifact, uint32_t segment, uint64_t address,
                   ThreadPool &pool, Host &host);

} // namespace llmc::runtime
