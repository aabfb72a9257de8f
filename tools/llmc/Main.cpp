// llmc: `compile` and `tune`, and the commands that run an artifact.

#include "compiler/driver/Compile.h"
#include "compiler/support/Error.h"
#include "dialects/llm/Llm.h"
#include "targets/Targets.h"
#include "tools/commands/Commands.h"
#include "tools/commands/Report.h"
#include "tools/llmc/ScheduleTable.h"
#include "tools/llmc/Tune.h"

#include <CLI/CLI.hpp>
#include <llmc/llmc.h>
#include <llvm/ADT/StringRef.h>

using namespace llmc;
using compiler::Level;

namespace {

/// The flags of `compile` that need translating, and the rest.
struct CompileFlags {
  std::vector<std::string> targets = {"native"};
  std::string quant, activations = "int8", cache, weights, emit, schedules;
  compiler::CompileOptions options;
};

const std::map<std::string, Level> levels = {{"llm", Level::Llm},
                                             {"kernel", Level::Kernel},
                                             {"plan", Level::Plan},
                                             {"llvm", Level::Llvm},
                                             {"asm", Level::Assembly}};

} // namespace

static std::vector<std::string>
expandNative(const std::vector<std::string> &names) {
  std::vector<std::string> expanded;
  for (const std::string &name : names) {
    if (name != "native") {
      expanded.push_back(name);
      continue;
    }
    const char *native = nullptr;
    if (llmc_find_native_targets(&native) != LLMC_OK)
      throw compiler::Error(llmc_last_error());
    std::istringstream list(native);
    for (std::string device; std::getline(list, device, ',');) {
      expanded.push_back(targets::findTargetFor(device));
      tools::printNote("compiling for this machine: --target {}",
                       expanded.back());
    }
  }
  return expanded;
}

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

static compiler::CompileOptions translate(const CompileFlags &flags) {
  compiler::CompileOptions options = flags.options;
  if (!flags.emit.empty())
    options.level = levels.at(flags.emit);
  if (options.level != Level::Llm)
    options.targets = targets::findTargets(expandNative(flags.targets));
  if (!flags.quant.empty())
    options.quantBits = flags.quant == "int4" ? 4 : 8;
  options.floatActivations = flags.activations == "float";
  options.cacheFormat = llm::symbolizeCacheFormat(flags.cache);
  options.randomWeights = flags.weights == "random";
  options.note = [](const std::string &line) { tools::printNote("{}", line); };
  return options;
}

/// The flags that decide which products a model has.
static void addModelFlags(CLI::App &command, CompileFlags &flags) {
  compiler::CompileOptions &options = flags.options;
  command
      .add_option(
          "model", options.model,
          "A Hugging Face folder, owner/repo[:tag][@revision], a .gguf or a "
          ".mlir file")
      ->required()
      ->type_name("MODEL");
  command
      .add_option(
          "--target", flags.targets,
          "sm_80, sm_86, sm_89, sm_90, gfx1100, gfx1101, gfx1102, x86-64, "
          "x86-64-v3, cpu (both x86) or native (default)")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(checkTarget)
      ->type_name("T,...");
  CLI::Option *quant =
      command.add_option("--quant", flags.quant, "Quantize float weights")
          ->check(CLI::IsMember({"int4", "int8"}));
  command
      .add_option("--group", options.quantGroup,
                  "Weights that share a scale (default: 32)")
      ->transform(tools::countBetween(16, 1 << 20))
      ->check([](const std::string &text) {
        return std::stoi(text) % 16 ? "must be a multiple of 16" : "";
      })
      ->needs(quant)
      ->type_name("N");
  command
      .add_option("--activations", flags.activations,
                  "What integer weights are multiplied by (default: int8)")
      ->check(CLI::IsMember({"int8", "float"}));
}

static void addCompileCommand(CLI::App &app, CompileFlags &flags) {
  CLI::App &command =
      *app.add_subcommand("compile", "Compile a model to an artifact");
  command.callback([&flags] {
    if (flags.schedules.empty())
      compiler::compile(translate(flags));
    else
      tools::compileWithTable(translate(flags), flags.schedules);
  });
  compiler::CompileOptions &options = flags.options;

  addModelFlags(command, flags);
  command
      .add_option("-o,--output", options.output,
                  "The artifact (default: MODEL.llmc, here)")
      ->type_name("FILE");
  command.add_option("--schedules", flags.schedules, "A table from llmc tune")
      ->check(CLI::ExistingFile)
      ->type_name("FILE");
  command
      .add_option("--weights", flags.weights,
                  "Take only the shapes, for benchmarks")
      ->check(CLI::IsMember({"random"}));
  command
      .add_option(
          "--context", options.context,
          "The context at load (default: the trained length, up to 4096)")
      ->transform(tools::countBetween(1, INT32_MAX))
      ->type_name("N");
  command.add_option("--kv", flags.cache, "The cache's format (default: f16)")
      ->check(CLI::IsMember({"f16", "int8", "int4"}));
  command
      .add_option("--rope-scale", options.ropeScale,
                  "Divide positions by this, to stretch the context")
      ->check(checkRopeScale)
      ->type_name("F");
  command
      .add_option("--sequences", options.sequences,
                  "The sequences at load (default: 1)")
      ->transform(tools::countBetween(1, LLMC_MAX_SEQUENCES))
      ->type_name("N");
  CLI::Option *emit =
      command.add_option("--emit", flags.emit, "Print one level of IR instead")
          ->check(CLI::IsMember(levels));
  command
      .add_option("--save-temps", options.saveTemps,
                  "Keep each target's LLVM IR and images")
      ->excludes(emit)
      ->type_name("DIR");
}

static void addTuneCommand(CLI::App &app, CompileFlags &flags,
                           tools::TuneOptions &options) {
  CLI::App &command = *app.add_subcommand(
      "tune", "Time the schedules of a model's products on this machine's GPU");
  command.callback([&] {
    options.compile = translate(flags);
    tools::tune(options);
  });

  addModelFlags(command, flags);
  command
      .add_option("-o,--output", options.output,
                  "The table (default: schedules.json)")
      ->type_name("FILE");
  command.add_option("--device", options.device, "The GPU, as for run")
      ->type_name("NAME[:INDEX]");
  command
      .add_option("-r,--repetitions", options.repetitions,
                  "Steps of each size; the fastest counts (default: 5)")
      ->transform(tools::countBetween(1, 1000))
      ->type_name("N");
  command
      .add_option("--save-temps", flags.options.saveTemps,
                  "Keep each round's LLVM IR and images")
      ->type_name("DIR");
}

int main(int argc, char **argv) try {
  CLI::App app("Compiles language models ahead of time, and runs them.",
               "llmc");
  CompileFlags flags;
  tools::TuneOptions tuneOptions;
  addCompileCommand(app, flags);
  addTuneCommand(app, flags, tuneOptions);
  tools::addRuntimeCommands(app);
  return tools::runCommandLine(app, argc, argv);
} catch (const std::exception &error) {
  // Only setting up the flags can get here.
  std::fprintf(stderr, "llmc: error: %s\n", error.what());
  return 1;
}
