// The commands' process on Windows.

#include "tools/commands/Process.h"

#include <fcntl.h>
#include <io.h>
#include <windows.h>
// This one needs windows.h before it.
#include <shellapi.h>

#include <cstdio>
#include <filesystem>
#include <memory>
#include <stdexcept>

namespace llmc::tools {
namespace {

/// The console outlives the process, and gets this back.
const UINT formerCodePage = GetConsoleOutputCP();

void restoreConsole() { SetConsoleOutputCP(formerCodePage); }

BOOL WINAPI handleInterrupt(DWORD) {
  restoreConsole();
  return FALSE; // The default handler ends the process.
}

} // namespace

std::vector<std::string> startProcess(int, char **) {
  for (FILE *stream : {stdin, stdout, stderr})
    _setmode(_fileno(stream), _O_BINARY);
  SetConsoleOutputCP(CP_UTF8);
  std::atexit(restoreConsole);
  SetConsoleCtrlHandler(handleInterrupt, TRUE);

  // `main` has them in the user's code page, which lacks most characters.
  int count = 0;
  std::unique_ptr<wchar_t *, decltype(&LocalFree)> wide(
      CommandLineToArgvW(GetCommandLineW(), &count), LocalFree);
  std::vector<std::string> arguments;
  for (int index = 1; index < count; ++index)
    arguments.push_back(std::filesystem::path(wide.get()[index]).string());
  return arguments;
}

void *findPluginSymbol(const std::string &plugin, const char *) {
  throw std::runtime_error("there is no " + plugin + " for Windows");
}

} // namespace llmc::tools
