// All that the commands ask of the operating system beyond standard C++.
// LinuxProcess.cpp and WindowsProcess.cpp each define it.

#pragma once

#include <string>
#include <vector>

namespace llmc::tools {

/// Makes the standard streams carry UTF-8 bytes unchanged, and failed writes
/// return errors. Gives the arguments after the program's name, in UTF-8.
std::vector<std::string> startProcess(int argc, char **argv);

/// Loads an optional library of llmc's for good, such as "llmc-mpi", and finds
/// a symbol in it. Throws the system's reason if it cannot.
void *findPluginSymbol(const std::string &plugin, const char *symbol);

} // namespace llmc::tools
