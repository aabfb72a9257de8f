// Finds and runs NVIDIA's assembler.

#pragma once

#include <llvm/ADT/StringRef.h>

namespace llmc::targets {

/// Members throw `Error`.
class Ptxas {
public:
  /// Takes $LLMC_PTXAS, or else looks in PATH and then in the CUDA toolkit.
  Ptxas();

  std::string assemble(llvm::StringRef ptx,
                       const std::string &architecture) const;

  /// The oldest driver that loads its cubins, as `cuDriverGetVersion` counts.
  uint32_t getMinDriver() const { return 1000 * majorVersion; }

private:
  /// Returns what it prints.
  std::string run(std::vector<llvm::StringRef> arguments) const;

  std::string path;
  unsigned majorVersion = 0;
};

} // namespace llmc::targets
