// Writes an artifact.

#pragma once

#include "compiler/artifact/OutputFile.h"
#include "compiler/artifact/Plans.h"
#include "compiler/frontend/Weights.h"

namespace llmc::compiler {

/// Fills `file` and returns its size, holding only a few megabytes of weights
/// for each core at a time. `weights` is null for random ones, and `text` may
/// be empty. Throws `Error`.
uint64_t writeArtifact(OutputFile &file, std::unique_ptr<schema::ModelT> model,
                       llvm::ArrayRef<CompiledTarget> targets,
                       const Split &split, Weights *weights,
                       llvm::ArrayRef<uint8_t> text);

} // namespace llmc::compiler
