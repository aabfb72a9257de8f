// Matches the sends of all devices with their receives.

#include "compiler/artifact/Plans.h"

#include <fmt/ranges.h>

#include <map>

using namespace mlir;
using namespace llmc;
using namespace llmc::compiler;

std::string compiler::describe(const Split &split) {
  std::vector<std::string> parts;
  if (split.ranks > 1)
    parts.push_back(fmt::format("each layer on {} devices", split.ranks));
  if (split.getStages() > 1)
    parts.push_back(fmt::format("stages of {} layers",
                                fmt::join(split.stageLayers, " + ")));
  std::vector<std::string> offloaded = {"the embedding"};
  if (!split.hostEmbedding && !split.hostLayers)
    offloaded.clear();
  auto count = [](int64_t layers) {
    return fmt::format("{} layer{}", layers, layers == 1 ? "" : "s");
  };
  if (split.hostLayers)
    offloaded.push_back(count(split.hostLayers));
  if (split.hostMixtures)
    offloaded.push_back("the experts of " + count(split.hostMixtures));
  if (split.usesHost())
    parts.push_back(
        fmt::format("{} on the CPU", fmt::join(offloaded, " and ")));
  return fmt::to_string(fmt::join(parts, "; "));
}

/// All entries of a slot have the same transfers, so any one serves.
static void addMessages(plan::EntryOp entry, schema::PlanT &plan) {
  auto getMessage = [&](uint64_t number) -> schema::MessageT & {
    while (plan.messages.size() <= number)
      plan.messages.push_back(std::make_unique<schema::MessageT>());
    return *plan.messages[number];
  };
  for (auto send : entry.getOps<plan::SendOp>()) {
    schema::MessageT &message = getMessage(send.getMessage());
    message.sender = entry.getSlot();
    message.rows = static_cast<schema::Parameter>(send.getRows());
    message.row_bytes = plan::getBuffers(send).front().getSize();
  }
  for (auto receive : entry.getOps<plan::ReceiveOp>())
    getMessage(receive.getMessage()).receivers.push_back(entry.getSlot());
}

static void addPrograms(const CompiledTarget &target, schema::PlanT &plan) {
  std::map<uint32_t, plan::EntryOp> entries;
  for (auto entry : ModuleOp(*target.plan).getOps<plan::EntryOp>())
    entries.emplace(entry.getSlot(), entry);
  for (auto [slot, entry] : entries) {
    if (llvm::none_of(plan.programs,
                      [&](const auto &other) { return other->slot == slot; }))
      addMessages(entry, plan);
    if (givesLogits(entry))
      plan.logits_slot = slot;
    plan.programs.push_back(translateProgram(target, slot));
  }
}

std::vector<std::unique_ptr<schema::PlanT>>
compiler::translatePlans(ArrayRef<CompiledTarget> targets, const Split &split) {
  std::vector<std::unique_ptr<schema::PlanT>> plans;
  std::map<bool, schema::PlanT *> plansByKind;
  for (const CompiledTarget &target : targets) {
    schema::PlanT *&plan =
        plansByKind[isCpu(target.target) && !split.usesHost()];
    if (!plan || split.getSlots() == 1) {
      plan = plans.emplace_back(std::make_unique<schema::PlanT>()).get();
      plan->summary = describe(split);
    }
    addPrograms(target, *plan);
  }
  return plans;
}
