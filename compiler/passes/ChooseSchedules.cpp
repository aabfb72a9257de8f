// Gives each kernel the schedule that the target's generator names for it.

#include "compiler/passes/Passes.h"

using namespace mlir;
using namespace llmc;

LogicalResult compiler::chooseSchedules(ModuleOp module,
                                        const PassOptions &options) {
  for (auto entry : module.getOps<kernel::EntryOp>())
    for (auto fused : entry.getOps<kernel::FusedOp>())
      fused.setScheduleAttr(options.generator->chooseSchedule(
          fused, entry.getMaxRows(fused.getDomain())));
  return success();
}
