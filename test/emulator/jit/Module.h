// The kernels of one file of LLVM IR, each compiled when it is first needed.

#pragma once

#include "test/emulator/Cards.h"
#include "test/emulator/device/Block.h"

#include <filesystem>
#include <map>

namespace llmc::emulator {

struct Kernel {
  std::string name;
  unsigned parameters;
  /// The block sizes that it was compiled for.
  unsigned minThreads, maxThreads;
  KernelEntry entry = nullptr;
};

class Module {
public:
  /// Has no kernels.
  Module();
  /// With `counts`, its kernels feed their block's counters.
  explicit Module(const std::filesystem::path &path, bool counts = false);
  ~Module();

  /// Null if there is no such kernel.
  Kernel *find(const std::string &name);

  /// Checks the launch against the kernel's declaration. `arguments` is as a
  /// driver takes it: a pointer to each.
  Launch prepare(Kernel &kernel, unsigned blocks, unsigned threads,
                 unsigned sharedBytes, void *const *arguments);

private:
  class Compiler;
  std::unique_ptr<Compiler> compiler;
  std::map<std::string, Kernel> kernels;
};

} // namespace llmc::emulator
