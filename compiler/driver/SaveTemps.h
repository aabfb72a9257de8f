// Keeps a target's LLVM IR and images, for people and for the emulator.

#pragma once

#include "compiler/artifact/Program.h"

#include <filesystem>

namespace llmc::compiler {

/// The files share one stem, TARGET-HASH, so that many compiles can share a
/// folder. Throws `Error`.
void saveTemps(const std::filesystem::path &folder,
               const CompiledTarget &target, llvm::StringRef ir);

} // namespace llmc::compiler
