// A model loaded on its devices: checks a step, and hands it to them.

#include "runtime/core/Session.h"

#include <algorithm>

namespace llmc::runtime {

static Slot &findLogitsSlot(Team &team) {
  return *std::ranges::find(
      team.slots, team.plan().logits_slot(),
      [](const Slot &slot) { return slot.device->program.slot(); });
}

llmc_session_options withThreads(llmc_session_options options) {
  if (!options.threads)
    options.threads = platform::countPhysicalCores();
  checkLimit("threads", options.threads, LLMC_MAX_THREADS);
  // More would only take turns, and hold up the others while they wait.
  options.threads = std::min(options.threads, platform::countProcessors());
  return options;
}

void checkTokens(std::span<const int32_t> tokens, const schema::Model &model) {
  for (int32_t token : tokens)
    if (static_cast<uint32_t>(token) >= model.token_limit())
      fail(LLMC_INVALID_ARGUMENT, "token ", token,
           " is not in the vocabulary, whose ids run from 0 to ",
           model.token_limit() - 1);
}

Session::Session(std::shared_ptr<const Artifact> source,
                 const llmc_session_options &requested, Host embedder,
                 Ranks ranks)
    : artifact(std::move(source)), host(std::move(embedder)),
      options(withDefaults(withThreads(requested), artifact->model())),
      followers(ranks),
      team(openDevices(*artifact, options, host, ranks), options, ranks),
      logitsSlot(findLogitsSlot(team)),
      cache(logitsSlot.layout.geometry, artifact->model().long_rope_after()),
      profiler(team) {
  std::vector<SlotDescription> slots =
      followers.open(*artifact, team.plan(), options);
  std::ranges::move(team.describe(), std::back_inserter(slots));
  const CacheGeometry &geometry = logitsSlot.layout.geometry;
  options.cache_tokens = geometry.pages[FullPool] * geometry.pageTokens;
  description.describe(options, std::move(slots));
  host.log(LLMC_LEVEL_INFO,
           concatenate(info().target, " kernels on ", info().options.device));
  host.log(LLMC_LEVEL_WARNING, info().note);

  team.checkMemory();
  host.begin(LLMC_LOADING, team.countWeightBytes());
  followers.startLoading();
  team.load(host);
  followers.awaitLoading();
}

void Session::checkDevice() const {
  if (team.hasFailed())
    fail(LLMC_DEVICE_ERROR,
         "the device failed in an earlier step; create a new session");
}

void Session::checkInput(const llmc_input &input) const {
  if (input.token_count == 0 || !input.tokens)
    fail(LLMC_INVALID_ARGUMENT, "an input needs at least one token");
  if (input.logit_count > input.token_count)
    fail(LLMC_INVALID_ARGUMENT, "an input of ", input.token_count,
         " tokens cannot give ", input.logit_count, " rows of logits");
  checkTokens({input.tokens, input.token_count}, artifact->model());
}

void Session::admit(std::span<const llmc_input> inputs) {
  checkDevice();
  if (inputs.empty())
    fail(LLMC_INVALID_ARGUMENT, "a step needs at least one token");
  uint64_t tokens = 0, rows = 0;
  for (const llmc_input &input : inputs) {
    checkLimit("tokens in a step", tokens += input.token_count,
               options.step_tokens);
    checkInput(input);
    rows += input.logit_count;
  }
  checkLimit("rows of logits in a step", rows, options.logit_rows);

  // The last thing that can refuse the step, and the first to change anything.
  cache.admit(inputs);
  profiler.forgetLaunches();
  for (const llmc_input &input : inputs)
    startWaiting(input.sequence,
                 cache.waiting(input.sequence).size() - input.token_count,
                 false);
}

void Session::step(std::span<const llmc_input> inputs) {
  admit(inputs);
  start(inputs);
  finish();
}

void Session::stepAndSample(std::span<const llmc_input> inputs,
                            std::span<Sampler *const> samplers,
                            std::span<int32_t> tokens) {
  std::vector<Sampler *> byRow;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index].logit_count != (samplers[index] ? 1 : 0))
      fail(LLMC_INVALID_ARGUMENT, "input ", index,
           " needs one row of logits and a sampler, or neither");
    if (samplers[index]) {
      samplers[index]->checkVocabulary(artifact->model().vocabulary());
      byRow.push_back(samplers[index]);
    }
  }
  std::vector<Sampler *> sorted = byRow;
  std::ranges::sort(sorted);
  if (std::ranges::adjacent_find(sorted) != sorted.end())
    fail(LLMC_INVALID_ARGUMENT, "a step names a sampler twice");
  std::vector<int32_t> picked(byRow.size());

  admit(inputs);
  start(inputs, byRow);
  finish();
  logitsSlot.results.sample(byRow, picked);
  for (size_t index = 0, row = 0; index < inputs.size(); ++index)
    tokens[index] = samplers[index] ? picked[row++] : -1;
}

void Session::append(llmc_sequence sequence, std::span<const int32_t> tokens) {
  checkDevice();
  cache.checkContext(sequence, tokens.size());
  llmc_input input = {sequence, tokens.data(),
                      static_cast<uint32_t>(tokens.size()), 1};
  checkInput(input);
  cache.admit({&input, 1});
  profiler.forgetLaunches();
  try {
    host.begin(LLMC_APPENDING, cache.waiting(sequence).size());
    startWaiting(sequence, cache.waiting(sequence).size(), true);
  } catch (...) {
    cache.truncate(sequence, cache.length(sequence) - tokens.size());
    finish();
    throw;
  }
}

void Session::startWaiting(llmc_sequence sequence, uint32_t count,
                           bool isAppend) {
  while (count > 0) {
    uint32_t taken = std::min(count, options.step_tokens);
    count -= taken;
    llmc_input input = {sequence, cache.waiting(sequence).data(), taken,
                        isAppend && count == 0};
    start({&input, 1});
    if (input.logit_count)
      finish();
    if (isAppend)
      host.advance(taken);
  }
}

void Session::start(std::span<const llmc_input> inputs,
                    std::span<Sampler *const> samplers) {
  Batch &batch = team.nextBatch();
  batch.take(inputs, cache);
  batch.samplers = samplers;
  try {
    followers.run(batch);
  } catch (...) {
    team.abandon();
    team.finish();
  }
  if (options.profile)
    profiler.beginStep();
  team.submit();
  if (options.profile) {
    team.finish();
    profiler.endStep();
  }
}

void Session::finish() {
  team.finish();
  for (const Slot &slot : team.slots)
    if (description.updateNote(*slot.device))
      host.log(LLMC_LEVEL_WARNING, info().note);
}

std::span<const float> Session::logits(uint32_t row) {
  checkDevice();
  return logitsSlot.results.logits(row);
}

Profiler &Session::profile() {
  if (!options.profile)
    fail(LLMC_INVALID_ARGUMENT, "the session was not created with `profile`");
  return profiler;
}

llmc_limits Session::measureLimits() {
  checkDevice();
  for (const llmc_slot_info &slot : std::span(info().slots, info().slot_count))
    if (slot.name != logitsSlot.device->name)
      fail(LLMC_INVALID_ARGUMENT, "the session's devices differ (",
           info().options.device, "), so it has no one set of limits");
  return runtime::measureLimits(*logitsSlot.device);
}

} // namespace llmc::runtime
