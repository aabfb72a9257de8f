// The memory that a session takes on a device, known without loading anything.

#pragma once

#include "llmc/llmc.h"
#include "runtime/schema/artifact_generated.h"

namespace llmc::runtime {

/// Fills in the sizes that are 0, but for `threads` and `cache_tokens`. Throws
/// an `Error` if one is beyond its limit.
llmc_session_options withDefaults(llmc_session_options options,
                                  const schema::Model &model);

/// What a GPU is asked for, to the byte. A CPU maps the same, in whole pages.
struct Footprint {
  uint64_t weights;
  uint64_t cache;
  /// With the inputs and outputs of a step.
  uint64_t scratch;

  uint64_t total() const;
};

/// For a program of `plan`, whose weights' segment has `weightBytes`. Reads no
/// image, kernel or launch. `options` need no defaults.
Footprint findFootprint(const schema::Model &model, const schema::Plan &plan,
                        const schema::Program &program, uint64_t weightBytes,
                        const llmc_session_options &options);

} // namespace llmc::runtime
