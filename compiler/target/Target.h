// What the compiler needs of a target. Each folder of targets/ implements it.

#pragma once

#include "compiler/codegen/Generator.h"
#include "runtime/schema/artifact_generated.h"

namespace llvm {
class Function;
} // namespace llvm

namespace llmc::compiler {

struct Image {
  schema::ImageKind kind;
  std::string bytes;
  uint32_t minDriver = 0;
};

struct Binary {
  /// Alternatives, best first.
  std::vector<Image> images;
  /// Where each kernel starts, for a device that looks up no symbols.
  llvm::StringMap<uint32_t> offsets;
};

struct TargetDescription {
  /// As `--target` spells it.
  std::string name;
  schema::DeviceKind device;
  /// As in the schema's `Program`.
  uint32_t architecture;
  /// For LLVM.
  std::string triple, processor, features;
  /// Whether `link` takes assembly text rather than an object file.
  bool linksAssembly = false;
};

class Target {
public:
  explicit Target(TargetDescription description)
      : description(std::move(description)) {}
  virtual ~Target() = default;

  virtual const Generator &getGenerator() const = 0;

  /// Throws `Error` if `link` would lack a program, before any slow work.
  virtual void checkTools() const {}

  /// Makes a function an entry point.
  virtual void markKernel(llvm::Function &function,
                          const KernelResources &resources) const = 0;

  /// Turns LLVM's output into what a device loads. Throws `Error`.
  virtual Binary link(llvm::StringRef code) const = 0;

  const TargetDescription description;
};

inline bool isCpu(const Target *target) {
  return target->description.device == schema::DeviceKind::Cpu;
}

} // namespace llmc::compiler
