// The frequencies of rotary position embeddings.

#pragma once

#include "compiler/frontend/families/Config.h"

#include <vector>

namespace llmc::compiler {

/// One for each pair of a head that turns, with the config's scaling applied.
/// `context` is the trained length.
std::vector<float> getRopeFrequencies(Config &config, int64_t headSize,
                                      int64_t context);

} // namespace llmc::compiler
