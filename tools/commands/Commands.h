// The commands that run an artifact, which llmc and llmc-rt share.

#pragma once

#include <cstdint>

namespace CLI {
class App;
class Validator;
} // namespace CLI

namespace llmc::tools {

/// Accepts a decimal integer from `least` to `most`. Give it to `transform`,
/// not `check`: it drops leading zeros, which CLI11 would take for octal.
CLI::Validator countBetween(uint64_t least, uint64_t most);

/// Adds run, eval, tokenize, bench, inspect and doctor, and `--version`.
void addRuntimeCommands(CLI::App &app);

/// Parses the arguments, runs the chosen command and reports any exception.
/// Returns the exit status: 0, 1 for a failure, or 2 for bad usage.
int runCommandLine(CLI::App &app, int argc, char **argv);

/// All of llmc-rt's `main`.
int runRuntimeCommandLine(int argc, char **argv);

} // namespace llmc::tools
