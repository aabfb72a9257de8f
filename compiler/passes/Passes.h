// The passes, in the order in which they run. Each has a file and a lit test of
// its own name.

#pragma once

#include "compiler/codegen/Generator.h"
#include "compiler/passes/Split.h"

namespace llmc::compiler {

struct PassOptions {
  /// The bits of `--quant`, or 0.
  int quantBits = 0;
  int64_t quantGroup = 32;
  bool floatActivations = false;
  /// Null for the passes up to `partition`, which know no target.
  const Generator *generator = nullptr;
  /// If it gives a schedule, that takes the place of the generator's.
  std::function<kernel::ScheduleAttr(kernel::FusedOp, int64_t maxRows)>
      pickSchedule;
  /// `--kv`. Without it, each attention op keeps the format that it has.
  std::optional<llm::CacheFormat> cacheFormat;
  Split split;
  /// If not 0, the plan is only for sizing a session of so many sequences. It
  /// then lacks the entries that cannot change that, and is not verified.
  uint32_t sizedSequences = 0;
};

using PassFunction = mlir::LogicalResult(mlir::ModuleOp, const PassOptions &);

// On the llm dialect.
PassFunction quantizeWeights, setCacheFormat, pairRope;
// From one graph to one for each device.
PassFunction markHeads, foldPermutations, selectRows, partition;
// To kernels, for one target.
PassFunction specialize, lowerOps, chooseLayouts, fuseEpilogues,
    chooseSchedules, fusePrologues;
// From kernel to plan.
PassFunction outlineKernels, placeBuffers, verifyMemory;

} // namespace llmc::compiler
