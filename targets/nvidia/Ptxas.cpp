// Runs ptxas on temporary files.

#include "targets/nvidia/Ptxas.h"

#include "compiler/support/Error.h"
#include "compiler/support/TemporaryFile.h"

#include <llvm/Support/Process.h>
#include <llvm/Support/Program.h>

using namespace llmc::compiler;
using namespace llmc::targets;
using llvm::sys::Process;

static constexpr std::string_view remedy =
    "NVIDIA targets need ptxas from CUDA 12.0 or later. Install the toolkit or "
    "`pip install nvidia-cuda-nvcc-cu12`, and put ptxas on PATH or name it in "
    "LLMC_PTXAS";

static std::string findPtxas() {
  if (auto named = Process::GetEnv("LLMC_PTXAS"); named && !named->empty())
    return *named;
  if (auto found = llvm::sys::findProgramByName("ptxas"))
    return *found;
  std::string toolkit =
      Process::GetEnv("CUDA_HOME").value_or("/usr/local/cuda") + "/bin";
  if (auto found = llvm::sys::findProgramByName("ptxas", {toolkit}))
    return *found;
  fail("there is no ptxas on PATH or in {}. {}", toolkit, remedy);
}

Ptxas::Ptxas() : path(findPtxas()) {
  std::string banner = run({"--version"});
  llvm::StringRef release = llvm::StringRef(banner).split("release ").second;
  if (release.consumeInteger(10, majorVersion) || majorVersion < 12)
    fail("{} is too old, or is not ptxas. {}", path, remedy);
}

std::string Ptxas::run(std::vector<llvm::StringRef> arguments) const {
  TemporaryFile log("log");
  arguments.insert(arguments.begin(), path);
  std::string cause;
  bool didNotStart = false;
  int status = llvm::sys::ExecuteAndWait(path, arguments, std::nullopt,
                                         {{"", log.getPath(), log.getPath()}},
                                         0, 0, &cause, &didNotStart);
  if (didNotStart)
    fail("cannot run {}: {}. {}", path, cause, remedy);
  if (status != 0)
    fail("{} failed with status {}: {}{}", path, status, cause, log.read());
  return log.read();
}

std::string Ptxas::assemble(llvm::StringRef ptx,
                            const std::string &architecture) const {
  TemporaryFile input("ptx", ptx), output("cubin");
  run({"--gpu-name", architecture, input.getPath(), "-o", output.getPath()});
  return output.read();
}
