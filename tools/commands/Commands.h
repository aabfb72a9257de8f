// The commands that run an artifact, which llmc and llmc-rt share.

#pragma once

namespace CLI {
class App;
} // namespace CLI

namespace llmc::tools {

/// Adds run, eval, tokenize, bench and inspect, and `--version`.
void addRuntimeCommands(CLI::App &app);

/// Parses the arguments, runs the chosen command and reports any exception.
/// Returns the exit status: 0, 1 for a failure, or 2 for bad usage.
int runCommandLine(CLI::App &app, int argc, char **argv);

/// All of llmc-rt's `main`.
int runRuntimeCommandLine(int argc, char **argv);

} // namespace llmc::tools
