// `llmc plan`: what a model would take on each device.

#pragma once

#include "compiler/driver/Compile.h"

namespace llmc::tools {

/// Prints the plan, and then throws if it does not fit.
void plan(const compiler::CompileOptions &options, bool json);

} // namespace llmc::tools
