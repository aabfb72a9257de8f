// Builds an artifact's header with no segments, and asks the runtime about it.

#include "compiler/driver/Sizes.h"

#include "compiler/artifact/Plans.h"
#include "compiler/driver/Lower.h"

using namespace mlir;
using namespace llmc;
using namespace llmc::compiler;

Sizes::Sizes(ModuleOp graph, const schema::ModelT &model,
             const CompileOptions &options)
    : measureProgram(options.measure), slots(options.split.getSlots()) {
  Lowerer lowerer(options, /*sizesOnly=*/true);
  OwningOpRef<ModuleOp> graphs = graph.clone();
  lowerer.run(Phase::Devices, *graphs);

  std::vector<CompiledTarget> targets;
  for (const Target *target : options.targets) {
    OwningOpRef<ModuleOp> plan = lowerer.lower(*graphs, *target, Phase::Plan);
    for (auto buffer : plan->getOps<plan::BufferOp>()) {
      uint64_t &end = weightBytes[{target->description.name, buffer.getSlot()}];
      end = std::max(end, buffer.getEnd());
    }
    // The sampler knows its scratch only once it has been emitted.
    OwningOpRef<ModuleOp> code = ModuleOp::create(graph.getLoc());
    targets.push_back({.target = target,
                       .plan = std::move(plan),
                       .routines = target->getGenerator().emitRoutines(
                           model.vocabulary, *code)});
  }

  schema::ArtifactT artifact;
  artifact.model = std::make_unique<schema::ModelT>(model);
  artifact.model->default_sequences = options.sequences;
  artifact.plans = translatePlans(targets, options.split);
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schema::Artifact::Pack(builder, &artifact));
  header = builder.Release();
}

std::vector<DeviceUse> Sizes::measure(uint32_t context) const {
  const schema::Artifact &artifact = *schema::GetArtifact(header.data());
  std::vector<DeviceUse> uses(slots);
  for (const schema::Plan *plan : *artifact.plans())
    for (const schema::Program *program : *plan->programs()) {
      auto weights =
          weightBytes.find({program->target()->str(), program->slot()});
      DeviceUse own = measureProgram(
          *artifact.model(), *plan, *program,
          weights == weightBytes.end() ? 0 : weights->second, context);
      DeviceUse &use = uses[program->slot()];
      if (own.getAllocated() > use.getAllocated())
        use = own;
    }
  return uses;
}
