// Takes a model's graph through the phases of the pipeline.

#pragma once

#include "compiler/driver/Compile.h"
#include "compiler/passes/Pipeline.h"
#include "compiler/target/Target.h"

namespace llmc::compiler {

/// The targets that a split is lowered for: the cards' first, then the host's.
std::vector<const Target *> selectTargets(const CompileOptions &options,
                                          bool usesHost);

/// Its functions throw `Error`.
class Lowerer {
public:
  /// With `sizesOnly`, a plan is good for nothing but sizing the memory of a
  /// session with the options' sequences.
  explicit Lowerer(const CompileOptions &options, bool sizesOnly = false)
      : options(options), sizesOnly(sizesOnly) {}

  /// For the phases that know no target.
  void run(Phase phase, mlir::ModuleOp module) const {
    run(phase, module, nullptr);
  }

  /// A copy of the devices' graphs that `target` may run, after the phase
  /// `last`.
  mlir::OwningOpRef<mlir::ModuleOp>
  lower(mlir::ModuleOp graphs, const Target &target, Phase last) const;

private:
  void run(Phase phase, mlir::ModuleOp module, const Target *target) const;

  const CompileOptions &options;
  bool sizesOnly;
};

} // namespace llmc::compiler
