// Translates the plan dialect to the artifact's schema.

#pragma once

#include "compiler/codegen/Routines.h"
#include "compiler/target/Target.h"

namespace llmc::compiler {

/// One target's kernels, and its entries for all the slots that it may fill.
struct CompiledTarget {
  const Target *target;
  mlir::OwningOpRef<mlir::ModuleOp> plan;
  llvm::StringMap<KernelResources> resources;
  Routines routines;
  Binary binary;
};

bool givesLogits(plan::EntryOp entry);

/// Leaves out the images and the weights, which lie in segments.
std::unique_ptr<schema::ProgramT>
translateProgram(const CompiledTarget &compiled, uint32_t slot);

} // namespace llmc::compiler
