// Turns a compile's options into those of the passes.

#include "compiler/driver/Lower.h"

#include "compiler/driver/Products.h"
#include "compiler/support/Diagnostics.h"

using namespace mlir;
using namespace llmc;
using namespace llmc::compiler;

std::vector<const Target *>
compiler::selectTargets(const CompileOptions &options, bool usesHost) {
  std::vector<const Target *> targets = options.targets;
  if (!llvm::all_of(targets, isCpu))
    std::erase_if(targets, isCpu);
  if (usesHost)
    llvm::append_range(targets, options.hostTargets);
  return targets;
}

void Lowerer::run(Phase phase, ModuleOp module, const Target *target) const {
  compiler::PassOptions passOptions = {
      options.quantBits, options.quantGroup, options.floatActivations,
      target ? &target->getGenerator() : nullptr};
  passOptions.cacheFormat = options.cacheFormat;
  passOptions.split = options.split;
  passOptions.sizedSequences = sizesOnly ? options.sequences : 0;
  if (target && options.pickSchedule)
    passOptions.pickSchedule = [&](kernel::FusedOp fused, int64_t maxRows) {
      return pickSchedule(options, *target, fused, maxRows);
    };
  runOrThrow(*module.getContext(),
             [&] { return runPhase(phase, module, passOptions); });
}

OwningOpRef<ModuleOp> Lowerer::lower(ModuleOp graphs, const Target &target,
                                     Phase last) const {
  OwningOpRef<ModuleOp> module = graphs.clone();
  if (options.split.usesHost())
    for (auto entry :
         llvm::make_early_inc_range(module->getOps<kernel::EntryOp>()))
      if (isCpu(&target) !=
          std::cmp_equal(entry.getSlot(), options.split.getCards()))
        entry.erase();
  run(Phase::Kernel, *module, &target);
  if (last == Phase::Plan)
    run(Phase::Plan, *module, &target);
  return module;
}
