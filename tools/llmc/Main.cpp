// llmc: `compile`, `plan` and `tune`, and the commands that run an artifact.

#include "tools/commands/Commands.h"
#include "tools/llmc/Flags.h"
#include "tools/llmc/Plan.h"
#include "tools/llmc/ScheduleTable.h"
#include "tools/llmc/Tune.h"

#include <CLI/CLI.hpp>

using namespace llmc;
using tools::CompileFlags;

static void addCompileCommand(CLI::App &app, CompileFlags &flags) {
  CLI::App &command =
      *app.add_subcommand("compile", "Compile a model to an artifact");
  command.callback([&flags] {
    if (flags.schedules.empty())
      compiler::compile(flags.translate());
    else
      tools::compileWithTable(flags.translate(), flags.schedules);
  });
  flags.addAllTo(command);
}

static void addPlanCommand(CLI::App &app, CompileFlags &flags) {
  CLI::App &command = *app.add_subcommand(
      "plan", "Show what a compile would take of each device's memory");
  CLI::Option *json = command.add_flag("--json")->description("Print JSON");
  command.callback([&flags, json] {
    tools::plan(flags.translateForPlan(), json->as<bool>());
  });
  flags.addAllTo(command);
}

static void addTuneCommand(CLI::App &app, CompileFlags &flags,
                           tools::TuneOptions &options) {
  CLI::App &command = *app.add_subcommand(
      "tune", "Time the schedules of a model's products on this machine's GPU");
  command.callback([&] {
    options.compile = flags.translateModel();
    tools::tune(options);
  });

  flags.addModelTo(command);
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
  addPlanCommand(app, flags);
  addTuneCommand(app, flags, tuneOptions);
  tools::addRuntimeCommands(app);
  return tools::runCommandLine(app, argc, argv);
} catch (const std::exception &error) {
  // Only setting up the flags can get here.
  std::fprintf(stderr, "llmc: error: %s\n", error.what());
  return 1;
}
