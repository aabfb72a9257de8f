// Lets the processes of an `mpirun` share a command's session.

#pragma once

#include "llmc/ranks.h"
#include "tools/commands/Options.h"

#include <functional>

namespace llmc::tools {

/// Calls `command`. Under `mpirun` only rank 0 does, and the other ranks serve
/// the one session that it creates.
void runOnRanks(const LoadOptions &options,
                const std::function<void()> &command);

/// Null unless `runOnRanks` has found other ranks.
const llmc_transport *findTransport();

} // namespace llmc::tools
