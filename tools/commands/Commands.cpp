// The commands' flags. CLI11 is slow to compile, so only this file includes it.

#include "tools/commands/Commands.h"

#include "llmc/llmc.h"
#include "tools/commands/Options.h"
#include "tools/commands/Process.h"
#include "tools/commands/Ranks.h"
#include "tools/commands/Report.h"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <cfloat>
#include <charconv>

namespace llmc::tools {
namespace {

/// Accepts a decimal number from `least` to `most`, and respells it plainly.
template <typename Number>
CLI::Validator numberBetween(Number least, Number most,
                             const std::string &expected) {
  auto respell = [=](std::string &text) {
    Number value = 0;
    const char *end = text.data() + text.size();
    auto [stop, error] = std::from_chars(text.data(), end, value);
    bool isInRange = value >= least && value <= most; // NaN is not.
    if (error != std::errc() || stop != end || !isInRange)
      return fmt::format("'{}' is not {}", text, expected);
    text = fmt::to_string(value);
    return std::string();
  };
  return {respell, ""};
}

/// Adds a command that calls `action` with the options that it returns.
template <typename Options>
std::pair<CLI::App &, Options &> addCommand(CLI::App &app, const char *name,
                                            const char *description,
                                            void (*action)(const Options &)) {
  auto options = std::make_shared<Options>();
  CLI::App *command = app.add_subcommand(name, description);
  command->callback([options, action] {
    if constexpr (std::derived_from<Options, ModelOptions>)
      runOnRanks(options->load, [&] { action(*options); });
    else
      action(*options);
  });
  return {*command, *options};
}

CLI::Option *addPath(CLI::App &command, const char *names, std::string &path,
                     const char *description) {
  auto refuseEmpty = [](const std::string &value) {
    return std::string(value.empty() ? "the name is empty" : "");
  };
  return command.add_option(names, path, description)
      ->check(refuseEmpty)
      ->type_name("PATH");
}

void addFile(CLI::App &command, std::string &file) {
  addPath(command, "file", file, "The artifact, from `llmc compile`")
      ->required();
}

CLI::Option *addCount(CLI::App &command, const char *names, auto &count,
                      const char *description, uint32_t least = 1,
                      uint32_t most = INT32_MAX) {
  return command.add_option(names, count, description)
      ->transform(countBetween(least, most))
      ->type_name("N");
}

void addLoadOptions(CLI::App &command, LoadOptions &options) {
  addFile(command, options.file);
  command
      .add_option("--device", options.device,
                  "cpu, cuda, hip or a target, as NAME[:INDEX][+ptx]; for a "
                  "split model, one or a list")
      ->type_name("DEVICE");
  addCount(command, "-t,--threads", options.threads,
           "CPU threads (default: the physical cores)", 1, LLMC_MAX_THREADS);
  addCount(command, "--context", options.context,
           "The most tokens in a sequence");
  addCount(command, "--sequences", options.sequences,
           "The most sequences at once", 1, LLMC_MAX_SEQUENCES);
  addCount(command, "--batch", options.batch,
           "The most tokens in a step (default: 512)");
  addCount(command, "--rank-timeout", options.rankTimeout,
           "Under mpirun, seconds until a silent rank is lost (default: 30)");
}

/// A group of options of which exactly one must be given.
CLI::App &addInputGroup(CLI::App &command) {
  return *command.add_option_group("Input")->require_option(1);
}

CLI::App &addPromptOptions(CLI::App &command, PromptOptions &options) {
  CLI::App &input = addInputGroup(command);
  input.add_option("-p,--prompt", options.text, "The text");
  addPath(input, "-f,--prompt-file", options.file, "A UTF-8 file of the text");
  command.add_flag("--literal", options.literal,
                   "Read markup such as <|im_end|> as plain text");
  return input;
}

CLI::Option *addTokens(CLI::App &input, const char *description,
                       const std::function<void(Tokens)> &store) {
  auto parse = [store](const CLI::results_t &lists) {
    for (const std::string &list : lists) {
      std::optional<Tokens> tokens = parseTokens(list);
      if (!tokens)
        throw CLI::ValidationError("--tokens", "write ids like 1,2,3");
      store(std::move(*tokens));
    }
    return true;
  };
  return input.add_option("--tokens", CLI::callback_t(parse), description)
      ->type_name("IDS");
}

void addSamplingOptions(CLI::App &command, RunOptions &options) {
  auto add = [&](const char *names, auto &value, const CLI::Validator &range,
                 const char *description) {
    command.add_option(names, value, description)
        ->transform(range)
        ->group("Sampling (the defaults are the model's; see `inspect`)");
  };
  auto finite = numberBetween(-FLT_MAX, FLT_MAX, "a finite number");
  auto fromZero = numberBetween(0.0F, FLT_MAX, "a finite number from 0 up");
  auto positive = numberBetween(FLT_MIN, FLT_MAX, "a finite number above 0");
  auto share = numberBetween(0.0F, 1.0F, "a number from 0 to 1");
  add("--temp", options.temperature, fromZero, "The temperature; 0 is greedy");
  add("--top-k", options.topK, countBetween(0, INT32_MAX),
      "Keep this many tokens; 0 keeps all");
  add("--top-p", options.topP, share, "Keep this share of the probability");
  add("--min-p", options.minP, share,
      "Keep tokens this likely beside the best");
  add("--repetition-penalty", options.repetitionPenalty, positive,
      "Scale down each token of the prompt and the output; 1 is off");
  add("--presence-penalty", options.presencePenalty, finite,
      "Take this from the logit of each token in the output");
  add("--frequency-penalty", options.frequencyPenalty, finite,
      "The same, for each time that it occurs");
  add("--seed", options.seed, countBetween(0, UINT64_MAX),
      "Default: a new one, which is printed");
}

void addRun(CLI::App &app) {
  auto [command, options] = addCommand(app, "run", "Continue a text", generate);
  addLoadOptions(command, options.load);
  addTokens(
      addPromptOptions(command, options.prompt),
      "Token ids; the output is ids too",
      [&prompt = options.tokens](Tokens ids) { prompt = std::move(ids); });
  addCount(command, "-n,--max-tokens", options.count,
           "The most tokens to generate (default: 256)", 0);
  command.add_flag("--ignore-eos", options.ignoreStop,
                   "Go on past the model's stop tokens");
  command.add_flag("--no-echo", options.noEcho, "Do not print the prompt");
  addSamplingOptions(command, options);
}

void evaluate(const EvalOptions &options) {
  if (options.sequences.empty())
    measurePerplexity(options);
  else
    writeLogits(options);
}

void addEval(CLI::App &app) {
  auto [command, options] = addCommand(
      app, "eval", "Write logits, or measure a text's perplexity", evaluate);
  addLoadOptions(command, options.load);
  CLI::App &input = addInputGroup(command);
  CLI::Option *tokens =
      addTokens(input, "A sequence's token ids; repeat it for several at once",
                [&sequences = options.sequences](Tokens ids) {
                  sequences.push_back(std::move(ids));
                })
          ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  CLI::Option *text =
      addPath(input, "--text", options.textFile,
              "A UTF-8 file to score, in windows of --context tokens");
  tokens->needs(addPath(command, "--logits", options.logitsFile,
                        "The .npy file for f32 [tokens, vocabulary]")
                    ->needs(tokens));
  addCount(command, "--chunks", options.chunks, "The most windows to score")
      ->needs(text);
  command.add_flag("--json", options.json, "Print JSON")->needs(text);
}

void addTokenize(CLI::App &app) {
  auto [command, options] =
      addCommand(app, "tokenize", "Print a text's token ids", tokenize);
  addFile(command, options.file);
  addPromptOptions(command, options.prompt);
}

void addBench(CLI::App &app) {
  auto [command, options] =
      addCommand(app, "bench", "Measure prefill and decode speed", bench);
  addLoadOptions(command, options.load);
  addCount(command, "-p,--prefill", options.prefill,
           "Tokens to prefill (default: 512)", 0);
  addCount(command, "-n,--decode", options.decode,
           "Steps to decode (default: 128)", 0);
  addCount(command, "-d,--depth", options.depth,
           "Tokens in the cache beforehand", 0);
  addCount(command, "-r,--repetitions", options.repetitions,
           "Timed runs (default: 5)");
  command.add_flag(
      "--profile", options.profile,
      "List each kernel's time, and its share of the device's limits");
  addPath(command, "--trace", options.traceFile,
          "Write each launch of the last runs, for Perfetto");
  command.add_flag("--json", options.json, "Print JSON");
}

void addDoctor(CLI::App &app) {
  auto [command, options] = addCommand(
      app, "doctor",
      "List the devices, and say what keeps a model from running", doctor);
  addLoadOptions(command, options.load);
  command.get_option("file")->required(false);
  addPath(command, "--root", options.root,
          "The folder that stands for / when reading /dev and /sys");
  command.add_flag("--json", options.json, "Print JSON");
}

void addInspect(CLI::App &app) {
  auto [command, options] =
      addCommand(app, "inspect", "Describe an artifact", inspect);
  addFile(command, options.file);
  command.add_flag("--json", options.json, "Print JSON");
  addPath(command, "--extract", options.extractTo,
          "Write the kernels' binaries into this folder");
}

} // namespace

CLI::Validator countBetween(uint64_t least, uint64_t most) {
  return numberBetween(
      least, most, fmt::format("a whole number from {} to {}", least, most));
}

void addRuntimeCommands(CLI::App &app) {
  app.set_version_flag("--version", "llmc " LLMC_VERSION);
  app.require_subcommand(1);
  addRun(app);
  addEval(app);
  addTokenize(app);
  addBench(app);
  addInspect(app);
  addDoctor(app);
}

int runCommandLine(CLI::App &app, int argc, char **argv) {
  try {
    std::vector<std::string> arguments = startProcess(argc, argv);
    std::ranges::reverse(arguments); // CLI11 takes them from the back.
    app.parse(std::move(arguments));
    flushOutput();
    return 0;
  } catch (const CLI::Success &request) {
    return app.exit(request);
  } catch (const CLI::ParseError &error) {
    // CLI11 reports a misspelt command as a missing one.
    bool isUnknown = app.get_subcommands().empty() && app.remaining_size();
    printStatus("error: {}; see --help",
                isUnknown ? "no command " + app.remaining().front()
                          : error.what());
    return 2;
  } catch (const std::exception &error) {
    printStatus("error: {}", error.what());
    return 1;
  }
}

int runRuntimeCommandLine(int argc, char **argv) {
  CLI::App app("Runs language models that llmc compiled.", "llmc-rt");
  addRuntimeCommands(app);
  return runCommandLine(app, argc, argv);
}

} // namespace llmc::tools
