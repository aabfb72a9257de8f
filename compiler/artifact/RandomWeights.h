// Describes random weights, for the runtime to make at load.

#pragma once

#include "dialects/plan/Plan.h"
#include "runtime/schema/artifact_generated.h"

namespace llmc::compiler {

/// Adds the fills of a buffer that holds an `llm.weight`. Their values keep
/// activations near 1, so that timings meet no infinity and no zero.
void describeRandomWeights(plan::BufferOp buffer,
                           std::vector<schema::Fill> &fills);

} // namespace llmc::compiler
