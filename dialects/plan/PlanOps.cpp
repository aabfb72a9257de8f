// Verifiers of the plan ops.

#include "dialects/plan/Plan.h"

using namespace mlir;
using namespace llmc;
using namespace llmc::plan;

#define GET_OP_CLASSES
#include "dialects/plan/Ops.cpp.inc"

kernel::FusedOp KernelOp::getFused() {
  return dyn_cast<kernel::FusedOp>(getBody().front().front());
}

size_t KernelOp::getNumBuffers() {
  return getBody().getNumArguments() + getFused().getNumResults();
}

LogicalResult KernelOp::verifyRegions() {
  kernel::FusedOp fused = getFused();
  if (!fused || !fused.getSchedule() || !isa<ReturnOp>(fused->getNextNode()) ||
      !llvm::equal(fused->getNextNode()->getOperands(), fused.getResults()))
    return emitOpError("must return the results of one scheduled kernel.fused");
  return success();
}

LogicalResult BufferOp::verify() {
  if ((getSpace() == Space::Weights) != static_cast<bool>(getContents()))
    return emitOpError("names its contents if and only if it holds weights");
  return success();
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto kernel =
      symbols.lookupNearestSymbolFrom<KernelOp>(*this, getKernelAttr());
  if (!kernel)
    return emitOpError() << "names no kernel: " << getKernelAttr();
  if (getBuffers().size() != kernel.getNumBuffers())
    return emitOpError() << "passes " << getBuffers().size()
                         << " buffers to a kernel of "
                         << kernel.getNumBuffers();
  return success();
}
