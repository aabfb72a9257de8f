// Checks what the flatbuffer verifier cannot: a header's indices and ranges.

#pragma once

#include "runtime/schema/artifact_generated.h"

namespace llmc::runtime {

/// Throws an `Error` whose text completes "the file is damaged: ...". Kinds of
/// devices and images that this runtime does not know pass, and are not chosen.
void validate(const schema::Artifact &artifact, uint64_t fileBytes);

} // namespace llmc::runtime
