// Runs the passes, a phase at a time.

#pragma once

#include "compiler/passes/Passes.h"

namespace llmc::compiler {

/// A phase is named for what it leaves: ops of a dialect, or each device's
/// graph.
enum class Phase { Llm, Devices, Kernel, Plan };

/// Reports failures through the context's diagnostics.
mlir::LogicalResult runPhase(Phase phase, mlir::ModuleOp module,
                             const PassOptions &options);

/// Makes the passes known by name. They keep a reference to `options`.
void registerPasses(const PassOptions &options);

void registerDialects(mlir::DialectRegistry &registry);

} // namespace llmc::compiler
