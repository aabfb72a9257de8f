// A model loaded on a device: checks a step, and takes it through the parts.

#include "runtime/core/Session.h"

#include "runtime/core/Arithmetic.h"

#include <algorithm>

namespace llmc::runtime {

static llmc_session_options withThreads(llmc_session_options options) {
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
                 const llmc_session_options &requested, Host embedder)
    : artifact(std::move(source)), host(std::move(embedder)),
      options(withDefaults(withThreads(requested), artifact->model())),
      device(openDevice(*artifact, options, host)),
      layout(artifact->model(), artifact->planOf(device->program),
             device->program, artifact->weightBytes(device->program), options),
      cache(layout.geometry, artifact->model().long_rope_after()),
      schedule(device->program, device->processors, layout.limits),
      results(*device, layout, memory), profiler(device->program),
      firstNote(device->note) {
  const MemoryPlan &plan = layout.memory;
  const CacheGeometry &geometry = layout.geometry;
  host.log(LLMC_LEVEL_INFO, concatenate(device->program.target()->c_str(),
                                        " kernels on ", device->name));
  host.log(LLMC_LEVEL_WARNING, firstNote);
  memory = device->load(plan, host);
  schedule.bind(layout.place(memory));

  options.device = device->name.c_str();
  options.cache_tokens = geometry.pages[FullPool] * geometry.pageTokens;
  description = {.options = options,
                 .target = device->program.target()->c_str(),
                 .note = firstNote.c_str(),
                 .weight_bytes = plan.weights,
                 .cache_bytes = plan.cache,
                 .work_bytes = plan.scratch + plan.inputs + plan.outputs};
}

void Session::checkDevice() const {
  if (deviceIsLost)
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

StepShape Session::measure(std::span<const llmc_input> inputs) const {
  StepShape shape;
  for (const llmc_input &input : inputs) {
    shape.tokens += input.token_count;
    shape.logitRows += input.logit_count;
    shape.queryTiles +=
        ceilDivide(input.token_count, device->program.query_tile());
  }
  return shape;
}

StepReach Session::findReach(std::span<const llmc_input> inputs) const {
  StepReach reach;
  for (const llmc_input &input : inputs) {
    uint32_t end = cache.cachedLength(input.sequence);
    reach.add(end - input.token_count, end, layout.geometry.window);
  }
  return reach;
}

void Session::admit(std::span<const llmc_input> inputs) {
  checkDevice();
  if (inputs.empty())
    fail(LLMC_INVALID_ARGUMENT, "a step needs at least one token");
  uint64_t tokens = 0;
  for (const llmc_input &input : inputs) {
    checkLimit("tokens in a step", tokens += input.token_count,
               options.step_tokens);
    checkInput(input);
  }
  checkLimit("rows of logits in a step", measure(inputs).logitRows,
             options.logit_rows);

  // The last thing that can refuse the step, and the first to change anything.
  cache.admit(inputs);
  profiler.forgetLaunches();
  for (const llmc_input &input : inputs)
    runWaiting(input.sequence,
               cache.waiting(input.sequence).size() - input.token_count, false);
}

void Session::step(std::span<const llmc_input> inputs) {
  admit(inputs);
  run(inputs);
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
  run(inputs, byRow);
  results.sample(byRow, picked);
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
    runWaiting(sequence, cache.waiting(sequence).size(), true);
  } catch (...) {
    cache.truncate(sequence, cache.length(sequence) - tokens.size());
    throw;
  }
}

void Session::runWaiting(llmc_sequence sequence, uint32_t count,
                         bool isAppend) {
  while (count > 0) {
    uint32_t taken = std::min(count, options.step_tokens);
    count -= taken;
    llmc_input input = {sequence, cache.waiting(sequence).data(), taken,
                        isAppend && count == 0};
    run({&input, 1});
    if (isAppend)
      host.advance(taken);
  }
}

void Session::run(std::span<const llmc_input> inputs,
                  std::span<Sampler *const> samplers) {
  deviceIsLost = true;
  copies.clear();
  for (PoolCopy pages : cache.advance(inputs))
    if (CacheCopy copy = layout.locate(pages); copy.size)
      copies.push_back(copy);
  Step step = {.shape = measure(inputs), .copies = copies};
  step.inputs.front() = {0,
                         layout.arrays.write(memory.hostInputs, inputs, cache)};
  results.prepare(step, samplers);
  step.launches = schedule.resolve(step.shape);
  if (options.profile)
    profiler.run(*device, step, schedule, findReach(inputs));
  else
    device->run(step);
  cache.slide(inputs);
  if (device->note != description.note) {
    description.note = device->note.c_str();
    host.log(LLMC_LEVEL_WARNING, device->note);
  }
  deviceIsLost = false;
}

std::span<const float> Session::logits(uint32_t row) {
  checkDevice();
  return results.logits(row);
}

Profiler &Session::profile() {
  if (!options.profile)
    fail(LLMC_INVALID_ARGUMENT, "the session was not created with `profile`");
  return profiler;
}

llmc_limits Session::measureLimits() {
  checkDevice();
  return runtime::measureLimits(*device);
}

} // namespace llmc::runtime
