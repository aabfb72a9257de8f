// x86-64 targets: kernels as one flat image, which any system can map and call.

#include "compiler/support/Error.h"
#include "compiler/target/Linker.h"
#include "compiler/target/Target.h"
#include "targets/Targets.h"
#include "targets/x86/X86Traits.h"

#include <llvm/IR/Function.h>
#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Support/TargetSelect.h>

using namespace llmc;
using namespace llmc::compiler;

namespace {

class X86Target : public Target {
public:
  X86Target(const char *name, uint32_t level, const CpuTraits &traits)
      : Target({name, schema::DeviceKind::Cpu, level, "x86_64-unknown-none-elf",
                name}),
        generator(makeCpuGenerator(traits)) {}

  const Generator &getGenerator() const override { return *generator; }
  void markKernel(llvm::Function &function,
                  const KernelResources &) const override;
  Binary link(llvm::StringRef code) const override;

private:
  std::unique_ptr<Generator> generator;
};

} // namespace

void X86Target::markKernel(llvm::Function &function,
                           const KernelResources &) const {
  // Windows has no red zone, and grows a stack one page at a time.
  function.addFnAttr(llvm::Attribute::NoRedZone);
  function.addFnAttr("probe-stack", "inline-asm");
  function.addFnAttr("tune-cpu", "generic");
  function.setVisibility(llvm::GlobalValue::ProtectedVisibility);
}

Binary X86Target::link(llvm::StringRef code) const {
  // Code and constants make one section, which starts a page.
  std::string linked =
      linkSharedObject(code, "SECTIONS { .text : ALIGN(4096) { *(.text .text.* "
                             ".rodata .rodata.*) } }");
  auto file = llvm::cantFail(
      llvm::object::ObjectFile::createELFObjectFile({linked, "kernels"}));

  Binary binary;
  uint64_t start = 0;
  for (llvm::object::SectionRef section : file->sections()) {
    llvm::StringRef name = llvm::cantFail(section.getName());
    if (name == ".text") {
      start = section.getAddress();
      binary.images.push_back({schema::ImageKind::X86,
                               llvm::cantFail(section.getContents()).str()});
    }
    if (name.starts_with(".rel") || name == ".data" || name == ".bss")
      fail("the {} kernels need a loader, for {}; this is a fault in llmc",
           description.name, name.str());
  }
  for (llvm::object::SymbolRef symbol : file->symbols())
    binary.offsets[llvm::cantFail(symbol.getName())] =
        llvm::cantFail(symbol.getAddress()) - start;
  return binary;
}

void targets::addX86Targets(std::vector<const Target *> &targets) {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  static const Avx2Traits avx2;
  static const BaselineTraits baseline;
  static const X86Target levels[] = {{"x86-64-v3", 3, avx2},
                                     {"x86-64", 1, baseline}};
  llvm::append_range(targets, llvm::make_pointer_range(levels));
}
