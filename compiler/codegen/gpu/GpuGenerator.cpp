// Entry points of GPU kernels.

#include "compiler/codegen/QuantizedCache.h"
#include "compiler/codegen/Routing.h"
#include "compiler/codegen/gpu/Kernels.h"
#include "compiler/codegen/gpu/Routines.h"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

using namespace mlir;

namespace llmc::compiler {
namespace {

using kernel::Family;

class GpuGenerator : public Generator {
public:
  explicit GpuGenerator(const GpuTraits &traits) : traits(traits) {}

  Conventions getConventions() const override { return gpu::getConventions(); }
  kernel::LayoutAttr chooseLayout(llm::QuantAttr format) const override {
    return kernel::LayoutAttr::get(format.getContext(), /*unit=*/16,
                                   /*streams=*/1);
  }
  kernel::ScheduleAttr chooseSchedule(kernel::FusedOp fused,
                                      int64_t maxRows) const override {
    return fused.getProducts().empty()
               ? gpu::chooseSchedule(traits.limits, fused)
               : listSchedules(fused, maxRows).front();
  }
  SmallVector<kernel::ScheduleAttr>
  listSchedules(kernel::FusedOp fused, int64_t maxRows) const override {
    if (fused.getProducts().empty())
      return {};
    return gpu::listProductSchedules(traits, fused, maxRows);
  }
  kernel::ScheduleAttr
  choosePrologueSchedule(kernel::FusedOp fused) const override {
    return gpu::choosePrologueSchedule(fused);
  }
  KernelResources emit(plan::KernelOp kernel, ModuleOp module) const override;
  Routines emitRoutines(int64_t vocabulary, ModuleOp module) const override {
    return {gpu::emitProbes(traits, module),
            gpu::emitSampler(traits, module, vocabulary)};
  }

private:
  const GpuTraits &traits;
};

} // namespace

static bool isMatrix(plan::KernelOp kernel, size_t buffer) {
  Region &body = kernel.getBody();
  return buffer < body.getNumArguments() &&
         isa<llm::MatrixType>(body.getArgument(buffer).getType());
}

KernelResources GpuGenerator::emit(plan::KernelOp kernel,
                                   ModuleOp module) const {
  SmallVector<Type> types =
      gpu::getParameterTypes(module.getContext(), kernel.getNumBuffers());
  FunctionScope function(module, kernel.getSymName(), types,
                         traits.limits.stackSpace);

  Exprs arguments;
  for (size_t i = 0; i < types.size(); ++i)
    arguments.push_back(function.getParameter(i));
  Frame frame(traits, kernel, arguments, traits.getBlockNumber(),
              gpu::getSharedAddress(module));
  gpu::ThreadBlock block(frame, traits);
  // Products wait only once their first weights are under way.
  if (frame.fused.getProducts().empty() || frame.fused.getRoutes())
    block.awaitInputs();
  switch (frame.schedule.getFamily()) {
  case Family::Rowwise:
    emitRowwise(frame, block);
    break;
  case Family::CacheStore:
    emitCacheStore(frame, block, block.threads);
    break;
  case Family::Routing:
    emitRouting(frame, block);
    break;
  case Family::MatVec:
    gpu::emitMatVec(frame, block);
    break;
  case Family::MatMul:
    gpu::emitMatMul(frame, block);
    break;
  case Family::DecodeAttention:
  case Family::PrefillAttention:
    gpu::emitAttention(frame, block);
    break;
  }
  assert(frame.getLocalBytes() <= traits.limits.sharedBytes);

  // The plan keeps a launch's buffers apart, so inputs can take the read-only
  // path. But such loads move freely: ahead of the wait for an earlier launch,
  // or behind a barrier, although weights are loaded early on purpose.
  for (size_t i = 2; i < types.size(); ++i)
    if (!block.overlaps && !isMatrix(kernel, i - 2))
      function.markUnaliased(i);
  if (block.overlaps || !frame.fused.getProducts().empty())
    module.lookupSymbol(kernel.getSymName())->walk([](LLVM::LoadOp load) {
      load.setInvariant(false);
    });
  return {block.threads, frame.getLocalBytes(),
          gpu::getResidentBlocks(frame.fused), block.overlaps};
}

std::unique_ptr<Generator> makeGpuGenerator(const GpuTraits &traits) {
  return std::make_unique<GpuGenerator>(traits);
}

} // namespace llmc::compiler
