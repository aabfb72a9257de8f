// Round n compiles the model with every product's nth schedule, and profiles a
// step of each size. So kernels are timed in place, on weights that no cache
// holds.

#include "tools/llmc/Tune.h"

#include "compiler/target/Target.h"
#include "tools/commands/Model.h"
#include "tools/llmc/ScheduleTable.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/FileSystem.h>

#include <random>

namespace llmc::tools {
namespace {

using compiler::Product;
using compiler::ProductKernel;

/// What stands for a step with no limit.
constexpr uint32_t longStep = 512;

class Tuner {
public:
  explicit Tuner(const TuneOptions &options) : options(options) {}

  void timeKernels(const std::string &path,
                   const std::vector<ProductKernel> &kernels);
  ScheduleTable makeTable() const;

private:
  void timeStep(Session &session, const Tokens &tokens,
                const std::vector<ProductKernel> &kernels);

  const TuneOptions &options;
  std::string device;
  /// The fastest launch of each product under each schedule.
  std::map<Product, std::map<std::string, double>> seconds;
};

} // namespace

void Tuner::timeStep(Session &session, const Tokens &tokens,
                     const std::vector<ProductKernel> &kernels) {
  llmc_sequence sequence = session.createSequence();
  auto count = static_cast<uint32_t>(tokens.size());
  llmc_input input = {sequence, tokens.data(), count, count};
  for (uint32_t run = 0; run < options.repetitions; ++run) {
    session.step({&input, 1});
    // The time of a kernel that computes NaN would mean nothing.
    session.logits(0);
    session.truncate(sequence, 0);
    const llmc_kernel_time *times = nullptr;
    size_t timeCount = 0;
    check(llmc_session_take_profile(session.get(), &times, &timeCount));
    for (const llmc_kernel_time &time : std::span(times, timeCount)) {
      auto kernel = std::ranges::find(kernels, time.name, &ProductKernel::name);
      if (kernel == kernels.end())
        continue;
      double &least = seconds[kernel->product]
                          .try_emplace(kernel->schedule, INFINITY)
                          .first->second;
      least = std::min(least, time.seconds / time.launches);
    }
  }
  check(llmc_sequence_free(session.get(), sequence));
}

void Tuner::timeKernels(const std::string &path,
                        const std::vector<ProductKernel> &kernels) {
  Artifact artifact(path);
  uint32_t most = std::min(longStep, artifact.info().default_context);
  llmc_session_options load = toSessionOptions({.device = options.device});
  load.context = load.step_tokens = load.logit_rows = most;
  load.profile = true;
  Session session(artifact, load);
  device = session.info().options.device;

  std::map<uint32_t, std::vector<ProductKernel>> steps;
  for (const ProductKernel &kernel : kernels)
    steps[kernel.product.maxRows ? kernel.product.maxRows : longStep].push_back(
        kernel);
  // NOLINTNEXTLINE(bugprone-random-generator-seed): rounds should be alike.
  std::minstd_rand random(1);
  Tokens tokens;
  for (const auto &[size, ofStep] : steps) {
    if (tokens.size() == most)
      break;
    while (tokens.size() < std::min(size, most))
      tokens.push_back(random() % artifact.info().vocabulary);
    timeStep(session, tokens, ofStep);
  }
}

ScheduleTable Tuner::makeTable() const {
  ScheduleTable table = {device, {}};
  for (const auto &[product, bySchedule] : seconds) {
    std::vector<ScheduleTable::Timing> &timings = table.products[product];
    for (const auto &[schedule, time] : bySchedule)
      timings.push_back({schedule, std::round(time * 1e8) / 100});
    std::ranges::sort(timings, {}, &ScheduleTable::Timing::microseconds);
  }
  return table;
}

void tune(TuneOptions options) {
  compiler::CompileOptions &compile = options.compile;
  if (compile.targets.size() != 1 || compiler::isCpu(compile.targets.front()))
    failCommand("tune times the kernels of one GPU, and CPUs have no schedules "
                "to choose among; name a GPU of this machine with --target");
  OutputFile output(options.output, ScheduleTable::signature,
                    "a table of schedules");

  llvm::SmallString<128> folder;
  if (std::error_code error =
          llvm::sys::fs::createUniqueDirectory("llmc-tune", folder))
    failCommand("cannot make a temporary folder: {}", error.message());
  llvm::scope_exit removeFolder(
      [&] { std::ignore = llvm::sys::fs::remove_directories(folder); });
  compile.output = (folder + "/model.llmc").str();
  compile.randomWeights = true;
  compile.note = [](const std::string &) {};

  Tuner tuner(options);
  for (size_t round = 0, rounds = 1; round < rounds; ++round) {
    compile.pickSchedule = [&](const Product &,
                               const std::vector<std::string> &schedules) {
      rounds = std::max(rounds, schedules.size());
      return std::min(round, schedules.size() - 1);
    };
    std::vector<ProductKernel> kernels = compiler::compile(compile);
    printStatus("timing round {} of {}", round + 1, rounds);
    tuner.timeKernels(compile.output, kernels);
  }

  ScheduleTable table = tuner.makeTable();
  std::string text = table.print();
  output.write(0, std::as_bytes(std::span(text)));
  output.commit();
  printNote("wrote {} with {} products timed on {}; give it to `llmc compile "
            "--schedules`",
            options.output, table.products.size(), table.device);
}

} // namespace llmc::tools
