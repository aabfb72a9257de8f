// Runs a command with stand-ins for the GPU drivers on its library path.

#include "test/emulator/Options.h"

#include <CLI/CLI.hpp>
#include <filesystem>
#include <unistd.h>

using namespace llmc::emulator;
namespace fs = std::filesystem;

static void addOptions(CLI::App &app, Options &options) {
  std::vector<std::string> targets;
  for (const Card &card : cards)
    targets.emplace_back(card.target);
  auto absolute = [](const std::string &path) {
    return fs::absolute(path).string();
  };
  auto addList = [&](const char *name, auto &list, const char *description) {
    return app.add_option(name, list, description)
        ->delimiter(',')
        ->allow_extra_args(false);
  };

  addList("--gpus", options.gpus, "The cards; none if left out")
      ->check(CLI::IsMember(targets));
  app.add_option("--ir", options.irDirectory, "What --save-temps wrote")
      ->transform(absolute)
      ->check(CLI::ExistingDirectory);
  app.add_option("--driver", options.nvidiaDriver, "NVIDIA's driver")
      ->check(CLI::Range(nvidiaReleases[0].firstDriver, 999U))
      ->capture_default_str();
  app.add_option_function<std::pair<unsigned, unsigned>>(
         "--hip",
         [&](std::pair<unsigned, unsigned> version) {
           std::tie(options.hipMajor, options.hipMinor) = version;
         },
         "The HIP runtime")
      ->delimiter('.')
      ->type_name("MAJOR.MINOR")
      ->default_str("6.2");
  CLI::AsSizeValue size(/*kb_is_1000=*/true);
  addList("--memory", options.memoryBytes, "Memory of all cards, or of each")
      ->transform(size);
  addList("--held", options.heldBytes, "How much of it other programs hold")
      ->transform(size);
  addList("--integrated", options.integrated, "Which cards are part of a CPU");
  app.add_flag("--hollow", options.isHollow,
               "Keep no bytes and run no kernels");
  app.add_option("--allocations", options.allocationFile,
                 "List each card's allocations in a file")
      ->transform(absolute);
  app.add_option("--processors", options.processors,
                 "Multiprocessors of each card");
  app.add_flag("--no-graphs", options.refusesGraphs,
               "Fail to instantiate graphs");
  app.add_option("--seed", options.seed, "Orders blocks, waves and lanes");
  app.add_option("--log", options.logFile, "List loads and launches in a file")
      ->transform(absolute);
  app.add_option("--count", options.countFile,
                 "List each launch's traffic in a file")
      ->transform(absolute);
  app.add_option("--snapshots", options.snapshotDirectory,
                 "Keep the memory around each launch in a folder")
      ->transform(absolute)
      ->check(CLI::ExistingDirectory);
}

static void putDriversOnLibraryPath() {
  fs::path build = fs::canonical("/proc/self/exe").parent_path().parent_path();
  std::string path = build / "lib" / "emulator";
  if (const char *rest = std::getenv("LD_LIBRARY_PATH"); rest && *rest)
    path += std::string(":") + rest;
  setenv("LD_LIBRARY_PATH", path.c_str(), /*overwrite=*/1);
}

int main(int argc, char **argv) try {
  CLI::App app("Runs a command on emulated GPUs.", "llmc-emulate");
  Options options;
  std::vector<std::string> command;
  addOptions(app, options);
  app.add_option("command", command, "What to run, after --")->required();
  try {
    app.parse(argc, argv);
    for (size_t sizes : {options.memoryBytes.size(), options.heldBytes.size()})
      if (sizes > 1 && sizes != options.gpus.size())
        throw CLI::ValidationError("give one size, or one for each of --gpus");
  } catch (const CLI::ParseError &error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  options.exportToEnvironment();
  putDriversOnLibraryPath();
  std::vector<char *> words(command.size() + 1);
  std::ranges::transform(command, words.begin(),
                         [](std::string &word) { return word.data(); });
  execvp(words[0], words.data());
  throw std::system_error(errno, std::generic_category(),
                          "cannot run " + command[0]);
} catch (const std::exception &error) {
  std::fprintf(stderr, "llmc-emulate: %s\n", error.what());
  return 1;
}
