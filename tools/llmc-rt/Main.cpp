// llmc-rt: the commands of llmc that need no compiler.

#include "tools/commands/Commands.h"

int main(int argc, char **argv) {
  return llmc::tools::runRuntimeCommandLine(argc, argv);
}
