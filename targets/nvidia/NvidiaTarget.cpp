// NVIDIA targets: a cubin, and its PTX for older drivers and newer cards.

#include "compiler/target/Target.h"
#include "runtime/schema/Targets.h"
#include "targets/Targets.h"
#include "targets/nvidia/NvidiaTraits.h"
#include "targets/nvidia/Ptxas.h"

#include <llvm/IR/Function.h>
#include <llvm/Support/TargetSelect.h>

using namespace llmc;
using namespace llmc::compiler;

namespace {

/// Every driver for CUDA 12 compiles PTX 8.0, whichever ptxas made the cubin.
constexpr const char *ptxVersion = "+ptx80";

class NvidiaTarget : public Target {
public:
  NvidiaTarget(targets::NvidiaCard card)
      : Target({getName(card.capability), schema::DeviceKind::Cuda,
                card.capability, "nvptx64-nvidia-cuda",
                getName(card.capability), ptxVersion,
                /*linksAssembly=*/true}),
        traits(targets::makeNvidiaTraits(card)),
        generator(makeGpuGenerator(*traits)) {}

  const Generator &getGenerator() const override { return *generator; }
  void checkTools() const override { targets::Ptxas(); }

  void markKernel(llvm::Function &function,
                  const KernelResources &resources) const override {
    function.setCallingConv(llvm::CallingConv::PTX_Kernel);
    function.addFnAttr("nvvm.reqntid", std::to_string(resources.threads));
    // Left to itself, ptxas spills to reach an occupancy of its own choice.
    function.addFnAttr("nvvm.minctasm",
                       std::to_string(resources.residentBlocks));
  }

  Binary link(llvm::StringRef ptx) const override {
    targets::Ptxas ptxas;
    return {
        .images = {
            {schema::ImageKind::Cubin, ptxas.assemble(ptx, description.name),
             ptxas.getMinDriver()},
            {schema::ImageKind::Ptx, ptx.str() + '\0', schema::oldestCuda}}};
  }

private:
  static std::string getName(uint32_t capability) {
    return "sm_" + std::to_string(capability);
  }

  std::unique_ptr<GpuTraits> traits;
  std::unique_ptr<Generator> generator;
};

} // namespace

void targets::addNvidiaTargets(std::vector<const Target *> &targets) {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  // A100, RTX 3090, RTX 4090 and H100.
  static const NvidiaTarget cards[] = {NvidiaCard{80, 108}, NvidiaCard{86, 82},
                                       NvidiaCard{89, 128},
                                       NvidiaCard{90, 132}};
  llvm::append_range(targets, llvm::make_pointer_range(cards));
}
