// `llmc bench`: prefill and decode speed, by the method of llama-bench.

#include "tools/commands/Model.h"
#include "tools/commands/Path.h"
#include "tools/commands/Profile.h"

#include <algorithm>
#include <functional>
#include <random>

namespace llmc::tools {
namespace {

constexpr uint32_t defaultPrefill = 512;
constexpr uint32_t defaultDecode = 128;
constexpr llmc_sampling greedy = {.repetition_penalty = 1, .top_p = 1};

struct Measurement {
  /// "prefill" or "decode".
  std::string name;
  uint32_t tokens;
  /// Tokens a second in each repetition, in rising order.
  std::vector<double> rates;
  Profile profile;

  double median() const {
    size_t count = rates.size();
    return count ? (rates[(count - 1) / 2] + rates[count / 2]) / 2 : 0;
  }
};

class Benchmark {
public:
  Benchmark(const Artifact &artifact, Session &session,
            const BenchOptions &options, uint32_t longest)
      : session(session), options(options),
        vocabulary(artifact.info().vocabulary), longest(longest) {
    for (uint32_t index = 0; index < session.info().options.sequences;
         ++index) {
      sequences.push_back(session.createSequence());
      rewind(sequences.back(), 0);
      samplers.push_back(ownedSamplers.emplace_back(artifact, greedy).get());
    }
  }

  Measurement measurePrefill(uint32_t count) {
    Tokens tokens = randomTokens(count);
    return measure({"prefill", count}, count, 1,
                   [&] { session.append(sequences.front(), tokens); });
  }

  Measurement measureDecode(uint32_t count) {
    return measure({"decode", count}, count * sequences.size(), count, [&] {
      Tokens tokens = randomTokens(sequences.size());
      std::vector<llmc_input> inputs(sequences.size());
      for (size_t index = 0; index < inputs.size(); ++index)
        inputs[index] = {sequences[index], &tokens[index], 1, 1};
      session.stepAndSample(inputs, samplers);
    });
  }

private:
  Tokens randomTokens(size_t count) {
    Tokens tokens(count);
    std::ranges::generate(tokens, [&] { return random() % vocabulary; });
    return tokens;
  }

  /// Leaves `depth` tokens in the cache, the first `kept` of them as they were.
  /// At least one is new, so whatever must be computed again is so now,
  /// untimed.
  void rewind(llmc_sequence sequence, uint32_t kept) {
    session.truncate(sequence, kept);
    session.expect(sequence, longest);
    if (options.depth)
      session.append(sequence, randomTokens(options.depth - kept));
  }

  void rewind() {
    // The time of a model that computes NaN would mean nothing.
    session.logits(0);
    for (llmc_sequence sequence : sequences)
      rewind(sequence, std::max(options.depth, 1U) - 1);
  }

  /// A run does `work` so many `times`.
  Measurement measure(Measurement result, size_t totalTokens, uint32_t times,
                      const std::function<void()> &work) {
    if (totalTokens == 0)
      return result;
    work();
    rewind();
    for (uint32_t run = 0; run < options.repetitions; ++run) {
      result.profile.startRun();
      double seconds = secondsTakenBy([&] {
        for (uint32_t time = 0; time < times; ++time) {
          work();
          result.profile.add(session.launches());
        }
      });
      result.rates.push_back(totalTokens / seconds);
      rewind();
    }
    std::ranges::sort(result.rates);
    return result;
  }

  Session &session;
  const BenchOptions &options;
  uint32_t vocabulary;
  /// The most tokens that a sequence will have.
  uint32_t longest;
  std::vector<llmc_sequence> sequences;
  std::vector<Sampler> ownedSamplers;
  std::vector<llmc_sampler *> samplers;
  // NOLINTNEXTLINE(bugprone-random-generator-seed): runs should be alike.
  std::minstd_rand random{1};
};

/// The times are of use without the limits, so a failure is only a note.
llmc_limits measureLimits(Session &session) {
  llmc_limits limits = {};
  if (llmc_session_measure_limits(session.get(), &limits) != LLMC_OK)
    printNote("the device's limits are not measured: {}", llmc_last_error());
  else if (limits.bytes == 0)
    printNote("compile the model again to measure the device's limits");
  return limits;
}

/// `limits` are there if the kernels are to be listed.
struct Results {
  std::array<Measurement, 2> measurements;
  std::optional<llmc_limits> limits;
};

void printText(const Results &results) {
  if (results.limits && results.limits->bytes > 0)
    fmt::print("limits: {:.1f} GB/s, {:.1f} GFLOP/s, {:.1f} GOP/s in int8\n",
               results.limits->bytes / 1e9,
               results.limits->float_operations / 1e9,
               results.limits->integer_operations / 1e9);
  for (const Measurement &result : results.measurements) {
    if (result.rates.empty())
      continue;
    fmt::print("{:<8}{:>6} tokens {:>10.2f} tokens/s  ({:.2f} to {:.2f})\n",
               result.name, result.tokens, result.median(),
               result.rates.front(), result.rates.back());
    if (results.limits)
      result.profile.print(*results.limits);
  }
}

void addJson(Json &json, const Results &results) {
  if (results.limits)
    json["limits"] = {
        {"bytes", results.limits->bytes},
        {"float_operations", results.limits->float_operations},
        {"integer_operations", results.limits->integer_operations}};
  for (const Measurement &result : results.measurements) {
    json[result.name + "_tokens"] = result.tokens;
    json[result.name + "_tps"] = result.median();
    json[result.name + "_samples"] = result.rates;
    if (results.limits && !result.rates.empty())
      json[result.name + "_kernels"] = result.profile.toJson(*results.limits);
  }
}

constexpr std::string_view traceSignature = R"({"traceEvents":)";

void writeTrace(OutputFile &file, const Results &results) {
  Json trace = {{"traceEvents", Json::array()}};
  for (const Measurement &result : results.measurements)
    result.profile.addEvents(trace["traceEvents"], result.name);
  std::string text = trace.dump(-1, ' ', false, Json::error_handler_t::replace);
  file.write(0, std::as_bytes(std::span(text)));
  file.commit();
}

} // namespace

void bench(const BenchOptions &options) {
  Artifact artifact(options.load.file);
  llmc_session_options load = toSessionOptions(options.load);
  std::optional<OutputFile> trace;
  if (!options.traceFile.empty())
    trace.emplace(toPath(options.traceFile), traceSignature, "a trace");
  load.profile = options.profile || trace;

  uint32_t limit = load.context ? load.context : artifact.info().max_context;
  uint32_t room = limit > options.depth ? limit - options.depth : 1;
  uint32_t prefill = options.prefill.value_or(std::min(defaultPrefill, room));
  uint32_t decode = options.decode.value_or(std::min(defaultDecode, room));
  uint64_t needed = uint64_t{options.depth} + std::max({prefill, decode, 1U});
  if (needed > limit)
    failCommand("the benchmark's {} tokens do not fit the context of {}; "
                "lower -p, -n or -d",
                needed, limit);
  if (!load.context)
    load.context = needed;

  Session session(artifact, load);
  const llmc_session_info &info = session.info();
  if (decode && load.sequences > info.options.step_tokens)
    failCommand("--sequences {} is beyond --batch {}, and a decode step takes "
                "a token from each sequence; raise --batch",
                load.sequences, info.options.step_tokens);
  Benchmark benchmark(artifact, session, options, needed);
  Results results = {
      {benchmark.measurePrefill(prefill), benchmark.measureDecode(decode)}};
  if (options.profile)
    results.limits = measureLimits(session);
  if (trace)
    writeTrace(*trace, results);

  if (!options.json) {
    fmt::print("{} on {}; depth {}, sequences {}, median of {}\n", info.target,
               info.options.device, options.depth, info.options.sequences,
               options.repetitions);
    printText(results);
    return;
  }
  Json json = {
      {"model", artifact.info().name},       {"target", info.target},
      {"device", info.options.device},       {"threads", info.options.threads},
      {"sequences", info.options.sequences}, {"depth", options.depth},
      {"weight_bytes", info.weight_bytes}};
  addJson(json, results);
  printJson(json);
}

} // namespace llmc::tools
