// Declares the flags of `compile`, checks them and translates them.

#include "tools/llmc/Flags.h"

#include "compiler/driver/Lower.h"
#include "compiler/support/Error.h"
#include "dialects/llm/Llm.h"
#include "targets/Targets.h"
#include "tools/commands/Commands.h"
#include "tools/commands/Report.h"
#include "tools/llmc/Machine.h"

#include <CLI/CLI.hpp>
#include <llmc/llmc.h>
#include <llvm/ADT/StringExtras.h>

namespace llmc::tools {

using compiler::CompileOptions;
using compiler::Level;

static const std::map<std::string, Level> levels = {{"llm", Level::Llm},
                                                    {"kernel", Level::Kernel},
                                                    {"plan", Level::Plan},
                                                    {"llvm", Level::Llvm},
                                                    {"asm", Level::Assembly}};

/// Returns what is wrong with `name`, if anything.
static std::string checkTarget(const std::string &name) try {
  if (name != "native")
    targets::findTargets({name});
  return "";
} catch (const compiler::Error &error) {
  return error.what();
}

/// `CLI::Range` would let a NaN through.
static std::string checkRopeScale(const std::string &text) {
  double scale = 0;
  return !llvm::StringRef(text).getAsDouble(scale) && scale >= 1 &&
                 scale <= 1024
             ? ""
             : "must be a number from 1 to 1024";
}

static uint64_t readSize(const std::string &flag, std::string_view text) try {
  return compiler::parseSize(text);
} catch (const compiler::Error &error) {
  throw CLI::ValidationError(flag, error.what());
}

compiler::Cards CompileFlags::readCards() const {
  compiler::Cards cards = {.ranks = ranks, .stages = stages.value_or(1)};
  if (reserve)
    cards.reserve = readSize("--reserve", *reserve);
  if (vram) {
    llvm::SmallVector<llvm::StringRef> sizes;
    llvm::StringRef(*vram).split(sizes, ',');
    for (llvm::StringRef size : sizes)
      cards.sizes.push_back(readSize("--vram", size));
  }
  if (llvm::is_contained(cards.sizes, 0))
    throw CLI::ValidationError("--vram", "a size must be more than 0");

  if (int64_t listed = std::ssize(cards.sizes); listed > 1) {
    // Stages need the least of the links between cards.
    cards.stages = stages.value_or(std::max<int64_t>(listed / ranks, 1));
    if (cards.count() != listed)
      throw CLI::ValidationError(
          "--vram", fmt::format("there are {} sizes, but --tp {} --pp {} takes "
                                "{} cards; give one "
                                "size for all, or one for each",
                                listed, ranks, cards.stages, cards.count()));
  }
  if (cards.count() > compiler::maxCards)
    throw CLI::ValidationError(
        fmt::format("{} cards are more than the limit of {}", cards.count(),
                    compiler::maxCards));
  return cards;
}

CompileOptions CompileFlags::translateModel() const {
  CompileOptions result = options;
  result.cards = readCards();
  if (!emit.empty())
    result.level = levels.at(emit);
  if (result.level != Level::Llm)
    result.targets = findTargets(targetNames);
  if (!quant.empty())
    result.quantBits = quant == "int4" ? 4 : 8;
  result.floatActivations = activations == "float";
  result.cacheFormat = llm::symbolizeCacheFormat(cache);
  result.randomWeights = weights == "random";
  result.note = [](const std::string &line) { printNote("{}", line); };
  return result;
}

CompileOptions CompileFlags::translate() const {
  CompileOptions result = translateModel();
  llvm::copy_if(result.targets, std::back_inserter(result.hostTargets),
                compiler::isCpu);
  if (result.hostTargets.empty())
    result.hostTargets = targets::findTargets({"cpu"});
  if (!vram)
    result.cards.localSizes = findCardSizes(result.targets);
  result.measure = measureProgram;
  return result;
}

CompileOptions CompileFlags::translateForPlan() const {
  CompileFlags flags = *this;
  flags.emit.clear();
  // Cards are often planned for before they are bought.
  if (targetNames.empty() && vram && !hasCards()) {
    flags.targetNames = {"sm_86"};
    printNote("this machine has no GPU, so the plan is for --target sm_86");
  }
  return flags.translate();
}

void CompileFlags::addModelTo(CLI::App &command) {
  command
      .add_option(
          "model", options.model,
          "A Hugging Face folder, owner/repo[:tag][@revision], a .gguf or a "
          ".mlir file")
      ->required()
      ->type_name("MODEL");
  command
      .add_option(
          "--target", targetNames,
          "sm_80, sm_86, sm_89, sm_90, gfx1100, gfx1101, gfx1102, x86-64, "
          "x86-64-v3, cpu (both x86) or native (default)")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(checkTarget)
      ->type_name("T,...");
  CLI::Option *bits =
      command.add_option("--quant", quant, "Quantize float weights")
          ->check(CLI::IsMember({"int4", "int8"}));
  command
      .add_option("--group", options.quantGroup,
                  "Weights that share a scale (default: 32)")
      ->transform(countBetween(16, 1 << 20))
      ->check([](const std::string &text) {
        return std::stoi(text) % 16 ? "must be a multiple of 16" : "";
      })
      ->needs(bits)
      ->type_name("N");
  command
      .add_option("--activations", activations,
                  "What integer weights are multiplied by (default: int8)")
      ->check(CLI::IsMember({"int8", "float"}));
}

void CompileFlags::addMemoryTo(CLI::App &command) {
  command
      .add_option("--context", options.context,
                  "The context at load (default: the longest that fits)")
      ->transform(countBetween(1, INT32_MAX))
      ->type_name("N");
  command
      .add_option("--kv", cache,
                  "The cache's format (default: f16 if it fits, else int8)")
      ->check(CLI::IsMember({"f16", "int8", "int4"}));
  command
      .add_option("--rope-scale", options.ropeScale,
                  "Divide positions by this, to stretch the context")
      ->check(checkRopeScale)
      ->type_name("F");
  command
      .add_option("--sequences", options.sequences,
                  "The sequences at load (default: 1)")
      ->transform(countBetween(1, LLMC_MAX_SEQUENCES))
      ->type_name("N");
  command
      .add_option(
          "--vram", vram,
          "The memory of every card, or of each (default: this machine's)")
      ->type_name("SIZE,...");
  command
      .add_option("--reserve", reserve,
                  "What a card keeps for its driver and other programs "
                  "(default: 1664MiB, or a quarter)")
      ->type_name("SIZE");
  command
      .add_option("--tp", ranks, "The cards that share each layer (default: 1)")
      ->transform(countBetween(1, compiler::maxCards))
      ->type_name("N");
  command
      .add_option("--pp", stages,
                  "The stages that the layers are dealt to (default: 1)")
      ->transform(countBetween(1, compiler::maxCards))
      ->type_name("N");
  command.add_flag("--offload", options.offload,
                   "Run what does not fit on the CPU");
  // So that a plan's remedies can be added to the command as it was.
  for (const char *name :
       {"--quant", "--context", "--kv", "--sequences", "--vram", "--pp"})
    command.get_option(name)->take_last();
}

void CompileFlags::addAllTo(CLI::App &command) {
  addModelTo(command);
  command
      .add_option("-o,--output", options.output,
                  "The artifact (default: MODEL.llmc, here)")
      ->type_name("FILE");
  command.add_option("--schedules", schedules, "A table from llmc tune")
      ->check(CLI::ExistingFile)
      ->type_name("FILE");
  command
      .add_option("--weights", weights, "Take only the shapes, for benchmarks")
      ->check(CLI::IsMember({"random"}));
  addMemoryTo(command);
  CLI::Option *level =
      command.add_option("--emit", emit, "Print one level of IR instead")
          ->check(CLI::IsMember(levels));
  command
      .add_option("--save-temps", options.saveTemps,
                  "Keep each target's LLVM IR and images")
      ->excludes(level)
      ->type_name("DIR");
}

} // namespace llmc::tools
