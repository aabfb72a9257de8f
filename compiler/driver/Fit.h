// Fits a model to its devices, for `llmc plan` and before a compile.

#pragma once

#include "compiler/driver/Compile.h"
#include "compiler/driver/MemoryPlan.h"
#include "compiler/frontend/Import.h"

namespace llmc::compiler {

// Both take a model as it was imported, and throw `Error`.

MemoryPlan planMemory(const ImportedModel &model,
                      const CompileOptions &options);

/// `options` with the plan's choices, of which it gives notes. Refuses a plan
/// that does not fit.
CompileOptions fitOptions(const ImportedModel &model, CompileOptions options);

} // namespace llmc::compiler
