// AMD targets: a HIP code object, made with no ROCm installed.

#include "compiler/target/Linker.h"
#include "compiler/target/Target.h"
#include "runtime/schema/Targets.h"
#include "targets/Targets.h"
#include "targets/amd/AmdTraits.h"

#include <fmt/format.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/TargetSelect.h>

using namespace llmc;
using namespace llmc::compiler;

namespace {

/// LLVM's default, version 6, needs ROCm 6.3.
constexpr uint32_t codeObjectVersion = 500;

class AmdTarget : public Target {
public:
  AmdTarget(uint32_t number)
      : Target({getName(number), schema::DeviceKind::Hip, number,
                "amdgcn-amd-amdhsa", getName(number), "+wavefrontsize32"}),
        traits(targets::makeAmdTraits()), generator(makeGpuGenerator(*traits)) {
  }

  const Generator &getGenerator() const override { return *generator; }

  void markKernel(llvm::Function &function,
                  const KernelResources &resources) const override {
    function.setCallingConv(llvm::CallingConv::AMDGPU_KERNEL);
    function.setVisibility(llvm::GlobalValue::ProtectedVisibility);
    function.addFnAttr("amdgpu-flat-work-group-size",
                       fmt::format("{0},{0}", resources.threads));
    function.addFnAttr("uniform-work-group-size", "true");
    function.getParent()->setModuleFlag(
        llvm::Module::Error, "amdhsa_code_object_version", codeObjectVersion);
  }

  Binary link(llvm::StringRef object) const override {
    return {.images = {{schema::ImageKind::Hsaco, linkSharedObject(object),
                        schema::oldestHip}}};
  }

private:
  static std::string getName(uint32_t number) {
    return fmt::format("gfx{:x}", number);
  }

  std::unique_ptr<GpuTraits> traits;
  std::unique_ptr<Generator> generator;
};

} // namespace

void targets::addAmdTargets(std::vector<const Target *> &targets) {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUAsmPrinter();
  static const AmdTarget cards[] = {0x1100, 0x1101, 0x1102};
  llvm::append_range(targets, llvm::make_pointer_range(cards));
}
