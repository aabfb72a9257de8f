// The commands' process on Windows.

#include "tools/commands/Process.h"

#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <cstdio>
#include <mutex>

namespace llmc::tools {
namespace {

/// The console outlives the process, and gets this back.
const UINT formerCodePage = GetConsoleOutputCP();

void restoreConsole() { SetConsoleOutputCP(formerCodePage); }

/// Interrupts arrive on a thread of their own.
std::mutex unfinishedMutex;
const std::filesystem::path *unfinishedFile = nullptr;

BOOL WINAPI handleInterrupt(DWORD) {
  restoreConsole();
  std::scoped_lock lock(unfinishedMutex);
  if (unfinishedFile) {
    // Windows removes no file that is open.
    _fcloseall();
    DeleteFileW(unfinishedFile->c_str());
  }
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

uint32_t getProcessId() { return GetCurrentProcessId(); }

void removeOnInterrupt(const std::filesystem::path *path) {
  std::scoped_lock lock(unfinishedMutex);
  unfinishedFile = path;
}

} // namespace llmc::tools
