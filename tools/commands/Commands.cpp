// The commands' flags. CLI11 is slow to compile, so only this file includes it.

#include "tools/commands/Commands.h"

#include "tools/commands/Options.h"
#include "tools/commands/Report.h"

#include <CLI/CLI.hpp>

#include <cstring>

namespace llmc::tools {
namespace {

/// A check for a count, which leaves CLI11's long description out of the help.
CLI::Validator atLeast(int least) {
  return CLI::Range(least, INT32_MAX).description("");
}

/// Adds a command that calls `action` with the options that it returns.
template <typename Options>
std::pair<CLI::App &, Options &> addCommand(CLI::App &app, const char *name,
                                            const char *description,
                                            void (*action)(const Options &)) {
  auto options = std::make_shared<Options>();
  CLI::App *command = app.add_subcommand(name, description);
  command->callback([options, action] { action(*options); });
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
                      const char *description, int least = 1) {
  return command.add_option(names, count, description)
      ->check(atLeast(least))
      ->type_name("N");
}

void addLoadOptions(CLI::App &command, LoadOptions &options) {
  addFile(command, options.file);
  command
      .add_option("--device", options.device,
                  "cpu, cuda, hip or a target, as NAME[:INDEX][+ptx]")
      ->type_name("DEVICE");
  addCount(command, "-t,--threads", options.threads,
           "CPU threads (default: the physical cores)");
  addCount(command, "--context", options.context,
           "The most tokens in a sequence");
  addCount(command, "--sequences", options.sequences,
           "The most sequences at once");
  addCount(command, "--batch", options.batch,
           "The most tokens in a step (default: 512)");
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
  auto add = [&](const char *names, auto &value, const char *description) {
    command.add_option(names, value, description)
        ->group("Sampling (the defaults are the model's; see `inspect`)");
  };
  add("--temp", options.temperature, "The temperature; 0 is greedy");
  add("--top-k", options.topK, "Keep this many tokens; 0 keeps all");
  add("--top-p", options.topP, "Keep this share of the probability");
  add("--min-p", options.minP, "Keep tokens this likely beside the best");
  add("--repetition-penalty", options.repetitionPenalty,
      "Scale down each token of the prompt and the output; 1 is off");
  add("--presence-penalty", options.presencePenalty,
      "Take this from the logit of each token in the output");
  add("--frequency-penalty", options.frequencyPenalty,
      "The same, for each time that it occurs");
  add("--seed", options.seed, "Default: a new one, which is printed");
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
  command.add_flag("--profile", options.profile,
                   "List each kernel's time (CPU only)");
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

void addRuntimeCommands(CLI::App &app) {
  app.set_version_flag("--version", "llmc " LLMC_VERSION);
  app.require_subcommand(1);
  addRun(app);
  addEval(app);
  addTokenize(app);
  addBench(app);
  addInspect(app);
}

int runCommandLine(CLI::App &app, int argc, char **argv) {
  try {
    app.parse(argc, argv);
    if (std::fflush(stdout) != 0 || std::ferror(stdout))
      failCommand("cannot write the output: {}", std::strerror(errno));
    return 0;
  } catch (const CLI::Success &request) {
    return app.exit(request);
  } catch (const CLI::ParseError &error) {
    // CLI11 reports a misspelt command as a missing one.
    bool isUnknown = app.get_subcommands().empty() && app.remaining_size();
    std::fprintf(stderr, "llmc: error: %s; see --help\n",
                 isUnknown ? ("no command " + app.remaining().front()).c_str()
                           : error.what());
    return 2;
  } catch (const std::exception &error) {
    std::fprintf(stderr, "llmc: error: %s\n", error.what());
    return 1;
  }
}

int runRuntimeCommandLine(int argc, char **argv) {
  CLI::App app("Runs language models that llmc compiled.", "llmc-rt");
  addRuntimeCommands(app);
  return runCommandLine(app, argc, argv);
}

} // namespace llmc::tools
