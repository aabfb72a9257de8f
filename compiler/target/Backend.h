// Takes a plan's kernels through LLVM, to a target's binary.

#pragma once

#include "compiler/target/Target.h"

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
} // namespace llvm

namespace llmc::compiler {

/// Adds the dialects that generators emit, and their way to LLVM.
void registerBackend(mlir::DialectRegistry &registry);

/// Only the constructor uses MLIR, so backends may then work side by side. All
/// members throw `Error`.
class Backend {
public:
  /// Generates every `plan.kernel` of `plan`.
  Backend(const Target &target, mlir::ModuleOp plan);
  ~Backend();

  /// Call this once, before what follows.
  void optimize();

  std::string printIr() const;
  std::string printAssembly() const;
  Binary build() const;

  const llvm::StringMap<KernelResources> &getResources() const {
    return resources;
  }

private:
  std::string emitCode(bool assembly) const;

  const Target &target;
  llvm::StringMap<KernelResources> resources;
  std::unique_ptr<llvm::LLVMContext> context;
  std::unique_ptr<llvm::TargetMachine> machine;
  std::unique_ptr<llvm::Module> module;
};

} // namespace llmc::compiler
