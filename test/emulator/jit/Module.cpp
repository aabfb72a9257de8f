// Compiles translated kernels for the host, and keeps the objects on disk.

#include "test/emulator/jit/Module.h"

#include "test/emulator/device/Intrinsics.h"
#include "test/emulator/jit/Hooks.h"
#include "test/emulator/jit/Instrument.h"
#include "test/emulator/jit/Translate.h"

#include <cmath>
#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/CompileUtils.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Support/xxhash.h>

using namespace llvm;

namespace llmc::emulator {
namespace {

ExitOnError check("llmc-emulate: ", stopStatus);

/// LLVM calls this for `fptrunc` to bfloat, and libgcc has it only from 13 on.
/// The result is in the low half of a vector register.
float truncateToBfloat(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  uint32_t rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  return std::bit_cast<float>(std::isnan(value) ? 0x7fffU : rounded);
}

void defineSymbols(orc::LLJIT &jit, Vendor vendor) {
  orc::SymbolMap symbols;
  auto define = [&](const std::string &name, auto *pointer) {
    symbols[jit.mangleAndIntern(name)] = {orc::ExecutorAddr::fromPtr(pointer),
                                          JITSymbolFlags::Exported};
  };
  define("__truncsfbf2", truncateToBfloat);
  define("emulator.accessGlobal", hooks::accessGlobal);
  define("emulator.readShared", hooks::readShared);
  define("emulator.writeShared", hooks::writeShared);
  define("emulator.checkObject", hooks::checkObject);
  define("emulator.countAccess", hooks::countAccess);
  define("emulator.countProducts", hooks::countProducts);
  define("emulator.fence", hooks::fence);
  define("emulator.reachUnreachable", hooks::reachUnreachable);
  define("emulator.meet", Block::meet);
  for (const Intrinsic &intrinsic : intrinsicsOf(vendor)) {
    std::string name = fmt::format("emulator.{}", intrinsic.name);
    if (intrinsic.onLane)
      define(name, intrinsic.onLane);
    else
      define(name, &intrinsic);
  }
  check(jit.getMainJITDylib().define(orc::absoluteSymbols(symbols)));
}

Kernel describe(const Function &function) {
  Kernel kernel{function.getName().str(),
                static_cast<unsigned>(function.arg_size()), 1, maxThreads};
  auto read = [&](StringRef attribute, unsigned index, unsigned &value) {
    SmallVector<StringRef> numbers;
    function.getFnAttribute(attribute).getValueAsString().split(numbers, ',');
    if (index < numbers.size())
      to_integer(numbers[index], value);
  };
  read("nvvm.maxntid", 0, kernel.maxThreads);
  read("nvvm.reqntid", 0, kernel.minThreads);
  read("nvvm.reqntid", 0, kernel.maxThreads);
  read("amdgpu-flat-work-group-size", 0, kernel.minThreads);
  read("amdgpu-flat-work-group-size", 1, kernel.maxThreads);
  return kernel;
}

} // namespace

class Module::Compiler {
public:
  Compiler(const std::filesystem::path &path, bool counts)
      : cache(path.parent_path() / "emulator-cache"), counts(counts) {
    SMDiagnostic error;
    source = parseIRFile(path.string(), error, context);
    if (!source)
      stop("{}:{}: {}", path.string(), error.getLineNo(),
           error.getMessage().str());
    const Triple &triple = source->getTargetTriple();
    if (!triple.isNVPTX() && !triple.isAMDGCN())
      stop("{} is for {}, which is no GPU", path.string(), triple.str());
    vendor = triple.isNVPTX() ? Vendor::Nvidia : Vendor::Amd;
    if (counts)
      joinAccesses(*source);

    InitializeNativeTarget();
    InitializeNativeTargetAsmPrinter();
    auto host = check(orc::JITTargetMachineBuilder::detectHost());
    host.setCodeGenOptLevel(CodeGenOptLevel::None)
        .setRelocationModel(Reloc::PIC_)
        .setCodeModel(CodeModel::Small);
    machine = check(host.createTargetMachine());
    jit = check(orc::LLJITBuilder().setJITTargetMachineBuilder(host).create());
    defineSymbols(*jit, vendor);
  }

  KernelEntry compile(const std::string &name) {
    auto module = translate(*source->getFunction(name), vendor,
                            machine->createDataLayout(), counts);
    module->setTargetTriple(machine->getTargetTriple());
    check(jit->addObjectFile(objectOf(*module)));
    return check(jit->lookup(name)).toPtr<KernelEntry>();
  }

  const llvm::Module &ir() const { return *source; }

private:
  std::unique_ptr<MemoryBuffer> objectOf(llvm::Module &module) {
    std::string text;
    raw_string_ostream(text) << machine->getTargetFeatureString() << module;
    std::string path = cache / fmt::format("{:016x}.o", xxh3_64bits(text));
    if (auto cached = MemoryBuffer::getFile(path))
      return std::move(*cached);

    auto object = check(orc::SimpleCompiler(*machine)(module));
    // A folder that cannot be written costs only time.
    std::error_code ignored;
    std::filesystem::create_directory(cache, ignored);
    consumeError(writeToOutput(path, [&](raw_ostream &file) {
      file << object->getBuffer();
      return Error::success();
    }));
    return object;
  }

  std::filesystem::path cache;
  bool counts;
  LLVMContext context;
  std::unique_ptr<llvm::Module> source;
  Vendor vendor;
  std::unique_ptr<TargetMachine> machine;
  std::unique_ptr<orc::LLJIT> jit;
};

Module::Module(const std::filesystem::path &path, bool counts)
    : compiler(std::make_unique<Compiler>(path, counts)) {
  for (const Function &function : compiler->ir())
    if (function.getCallingConv() == CallingConv::PTX_Kernel ||
        function.getCallingConv() == CallingConv::AMDGPU_KERNEL)
      kernels.emplace(function.getName(), describe(function));
}

Module::Module() = default;
Module::~Module() = default;

Kernel *Module::find(const std::string &name) {
  auto found = kernels.find(name);
  return found == kernels.end() ? nullptr : &found->second;
}

Launch Module::prepare(Kernel &kernel, unsigned blocks, unsigned threads,
                       unsigned sharedBytes, void *const *arguments) {
  if (threads < kernel.minThreads || threads > kernel.maxThreads)
    stop("kernel {}: launched with {} threads but compiled for {} to {}",
         kernel.name, threads, kernel.minThreads, kernel.maxThreads);
  if (threads % waveSize != 0)
    stop("kernel {}: {} threads are not whole waves", kernel.name, threads);
  if (!kernel.entry)
    kernel.entry = compiler->compile(kernel.name);
  Launch launch{kernel.name, kernel.entry, blocks, threads, sharedBytes};
  launch.arguments.resize(kernel.parameters);
  for (unsigned i = 0; i < kernel.parameters; ++i)
    std::memcpy(&launch.arguments[i], arguments[i], sizeof(uint64_t));
  return launch;
}

} // namespace llmc::emulator
