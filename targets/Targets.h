// Every target that llmc compiles for.

#pragma once

#include <string>
#include <vector>

namespace llmc::compiler {
class Target;
} // namespace llmc::compiler

namespace llmc::targets {

/// They live as long as the program.
const std::vector<const compiler::Target *> &getTargets();

/// The targets that `names` stand for, each once: `cpu` is every x86 target.
/// Throws `Error` for an unknown name.
std::vector<const compiler::Target *>
findTargets(const std::vector<std::string> &names);

// Each folder adds its own.
void addX86Targets(std::vector<const compiler::Target *> &targets);
void addNvidiaTargets(std::vector<const compiler::Target *> &targets);
void addAmdTargets(std::vector<const compiler::Target *> &targets);

} // namespace llmc::targets
