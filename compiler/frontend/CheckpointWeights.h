// Serves `llm.weight` ops from a checkpoint's tensors.

#pragma once

#include "compiler/frontend/Weights.h"
#include "compiler/frontend/containers/Checkpoint.h"

namespace llmc::compiler {

std::unique_ptr<Weights> makeWeights(Checkpoint checkpoint);

} // namespace llmc::compiler
