// What the compiler needs to hear from the runtime, which it does not link.

#pragma once

#include "compiler/driver/Compile.h"

namespace llmc::tools {

using Targets = std::vector<const compiler::Target *>;

/// `native`, or no name at all, stands for this machine's targets.
Targets findTargets(std::vector<std::string> names);

bool hasCards();

/// The memory of this machine's usable cards that have one of `targets`, in the
/// order in which a session takes them.
std::vector<uint64_t> findCardSizes(const Targets &targets);

/// A `compiler::MeasureProgram`.
compiler::DeviceUse measureProgram(const schema::Model &model,
                                   const schema::Plan &plan,
                                   const schema::Program &program,
                                   uint64_t weightBytes, uint32_t context);

} // namespace llmc::tools
