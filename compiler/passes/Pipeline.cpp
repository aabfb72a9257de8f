// The whole pipeline, as a table.

#include "compiler/passes/Pipeline.h"

#include <mlir/IR/Verifier.h>
#include <mlir/Pass/Pass.h>
#include <mlir/Pass/PassManager.h>
#include <mlir/Transforms/Passes.h>

using namespace mlir;
using namespace llmc;
using namespace llmc::compiler;

namespace {

struct Step {
  Phase phase;
  PassFunction *run;
  StringLiteral name, description;
};

constexpr Step steps[] = {
    {Phase::Llm, quantizeWeights, "quantize-weights",
     "Give float matrices an integer format"},
    {Phase::Llm, setCacheFormat, "set-cache-format",
     "Give attention the cache format that was asked for"},
    {Phase::Llm, pairRope, "pair-rope",
     "Reorder weights so that RoPE turns adjacent columns"},

    {Phase::Devices, markHeads, "mark-heads",
     "Mark the heads that must keep float activations"},
    {Phase::Devices, foldPermutations, "fold-permutations",
     "Make the inputs of permuted matrices in the order that they want"},
    {Phase::Devices, selectRows, "select-rows",
     "Drop the rows that need no logits as early as possible"},
    {Phase::Devices, partition, "partition",
     "Give each device a graph, and the messages between them"},

    {Phase::Kernel, specialize, "specialize",
     "Copy each graph for each size of step"},
    {Phase::Kernel, lowerOps, "lower-ops",
     "Spell out quantization, the cache, rotations and routing"},
    {Phase::Kernel, chooseLayouts, "choose-layouts",
     "Give each matrix its one layout"},
    {Phase::Kernel, fuseEpilogues, "fuse-epilogues",
     "Group ops into kernels, behind their producers"},
    {Phase::Kernel, chooseSchedules, "choose-schedules",
     "Give each kernel a schedule"},
    {Phase::Kernel, fusePrologues, "fuse-prologues",
     "Move small kernels into the products that they feed"},

    {Phase::Plan, outlineKernels, "outline-kernels",
     "Turn kernels into launches, and keep one of each"},
    {Phase::Plan, placeBuffers, "place-buffers", "Give each buffer an offset"},
    {Phase::Plan, verifyMemory, "verify-memory",
     "Check that live buffers never overlap"},
};

class StepPass : public PassWrapper<StepPass, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(StepPass)

  StepPass(const Step &step, const compiler::PassOptions &options)
      : step(step), options(options) {}

  StringRef getArgument() const override { return step.name; }
  StringRef getDescription() const override { return step.description; }
  void getDependentDialects(DialectRegistry &registry) const override {
    registerDialects(registry);
  }
  void runOnOperation() override {
    if (failed(step.run(getOperation(), options)))
      signalPassFailure();
  }

private:
  const Step &step;
  const compiler::PassOptions &options;
};

} // namespace

/// CSE follows only these. It hashes no regions, so among kernels it would
/// compare every two.
static constexpr PassFunction *leavesRepeats[] = {
    pairRope, foldPermutations, selectRows, partition, lowerOps};

LogicalResult compiler::runPhase(Phase phase, ModuleOp module,
                                 const PassOptions &options) {
  PassManager manager(module.getContext());
  // Passes may count on a graph with no dead ops and no repeated ones.
  if (phase == Phase::Llm) {
    manager.addPass(createCanonicalizerPass());
    manager.addPass(createCSEPass());
  }
  for (const Step &step : steps) {
    if (step.phase != phase)
      continue;
    manager.addPass(std::make_unique<StepPass>(step, options));
    if (llvm::is_contained(leavesRepeats, step.run))
      manager.addPass(createCSEPass());
  }
  manager.enableVerifier(false);
  if (failed(manager.run(module)))
    return failure();
  return options.sizedSequences ? success() : verify(module);
}

void compiler::registerPasses(const PassOptions &options) {
  for (const Step &step : steps)
    registerPass([&] { return std::make_unique<StepPass>(step, options); });
}

void compiler::registerDialects(DialectRegistry &registry) {
  registry.insert<llm::LlmDialect, kernel::KernelDialect, plan::PlanDialect,
                  arith::ArithDialect>();
}
