// The commands' process on Linux.

#include "tools/commands/Process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>

namespace llmc::tools {

std::vector<std::string> startProcess(int argc, char **argv) {
  // A file would take a closed stream's descriptor, and get what is printed.
  // Writes to these stand-ins still fail.
  for (int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    if (fcntl(stream, F_GETFD) < 0)
      open("/dev/null", O_RDONLY);
  // A write past the file size limit then fails as any other does.
  std::signal(SIGXFSZ, SIG_IGN);
  return {argv + 1, argv + argc};
}

void *findPluginSymbol(const std::string &plugin, const char *symbol) {
  void *library = dlopen(("lib" + plugin + ".so").c_str(), RTLD_NOW);
  void *address = library ? dlsym(library, symbol) : nullptr;
  if (!address)
    throw std::runtime_error(dlerror());
  return address;
}

} // namespace llmc::tools
