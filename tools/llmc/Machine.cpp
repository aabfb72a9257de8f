// Asks the runtime about this machine's devices, and about a program's memory.

#include "tools/llmc/Machine.h"

#include "compiler/driver/Lower.h"
#include "compiler/target/Target.h"
#include "runtime/core/Footprint.h"
#include "targets/Targets.h"
#include "tools/commands/Model.h"

#include <llvm/ADT/StringExtras.h>

namespace llmc::tools {

static std::vector<std::string> findNativeNames() {
  const char *list = nullptr;
  check(llmc_find_native_targets(&list));
  std::vector<std::string> names;
  for (llvm::StringRef name : llvm::split(list, ','))
    names.push_back(name.str());
  return names;
}

Targets findTargets(std::vector<std::string> names) {
  if (names.empty())
    names = {"native"};
  std::vector<std::string> expanded;
  for (const std::string &name : names) {
    if (name != "native") {
      expanded.push_back(name);
      continue;
    }
    for (const std::string &native : findNativeNames()) {
      expanded.push_back(native);
      printNote("compiling for this machine: --target {}", native);
    }
  }
  return targets::findTargets(expanded);
}

bool hasCards() {
  return !llvm::all_of(targets::findTargets(findNativeNames()),
                       compiler::isCpu);
}

std::vector<uint64_t> findCardSizes(const Targets &targets) {
  if (llvm::all_of(targets, compiler::isCpu))
    return {};
  llmc_machine *examined = nullptr;
  check(llmc_machine_examine(nullptr, &examined));
  std::unique_ptr<llmc_machine, decltype(&llmc_machine_free)> machine(
      examined, llmc_machine_free);
  const llmc_machine_info &info = *llmc_machine_get_info(examined);

  std::vector<uint64_t> sizes;
  for (const llmc_device_info &card :
       std::span(info.devices, info.device_count).subspan(1)) {
    auto isOfCard = [&](const compiler::Target *target) {
      return target->description.name == card.target;
    };
    // Whole mebibytes read better in notes.
    if (*card.device && card.memory_bytes >> 20 &&
        llvm::any_of(targets, isOfCard))
      sizes.push_back(card.memory_bytes >> 20 << 20);
  }
  return sizes;
}

compiler::DeviceUse measureProgram(const schema::Model &model,
                                   const schema::Plan &plan,
                                   const schema::Program &program,
                                   uint64_t weightBytes, uint32_t context) {
  auto [weights, cache, scratch] = runtime::findFootprint(
      model, plan, program, weightBytes, {.context = context});
  return {weights, cache, scratch};
}

} // namespace llmc::tools
