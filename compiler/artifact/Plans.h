// Gathers the targets' programs into the artifact's plans.

#pragma once

#include "compiler/artifact/Program.h"
#include "compiler/passes/Split.h"

namespace llmc::compiler {

/// For people; empty for one device.
std::string describe(const Split &split);

/// For one device, each target is a plan. For several, the GPUs make one plan,
/// so that any mix of them can fill its slots, and the CPUs another, unless
/// they are the first one's host. Leaves out what `translateProgram` does.
std::vector<std::unique_ptr<schema::PlanT>>
translatePlans(llvm::ArrayRef<CompiledTarget> targets, const Split &split);

} // namespace llmc::compiler
