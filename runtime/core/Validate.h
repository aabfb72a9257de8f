// Checks what the flatbuffer verifier cannot: a header's indices and ranges.

#pragma once

#include "runtime/core/Error.h"
#include "runtime/schema/artifact_generated.h"

namespace llmc::runtime {

/// Throws an `Error` whose text completes "the file is damaged: ...". Kinds of
/// devices and images that this runtime does not know pass, and are not chosen.
void validate(const schema::Artifact &artifact, uint64_t fileBytes);

/// For the parts of `validate`.
inline void require(bool condition, const char *fault) {
  if (!condition)
    fail(LLMC_BAD_ARTIFACT, fault);
}

} // namespace llmc::runtime
