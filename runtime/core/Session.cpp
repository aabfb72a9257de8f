// A model loaded on a device: checks a step, and takes it through the parts.

#include "runtime/core/Session.h"

#include "runtime/core/Arithmetic.h"
#include "runtime/core/Logits.h"

#include <algorithm>

namespace llmc::runtime {
namespace {

using schema::Space;

constexpr uint32_t defaultStepTokens = 512;
/// Slots and page table entries are int32.
constexpr uint64_t maxCacheTokens = INT32_MAX;

void checkLimit(const char *what, uint64_t value, uint64_t limit) {
  if (value > limit)
    fail(LLMC_INVALID_ARGUMENT, value, " ", what,
         " are too many; the limit is ", limit);
}

llmc_session_options withDefaults(llmc_session_options options,
                                  const schema::Model &model) {
  auto setDefault = [](uint32_t &option, uint64_t value) {
    option = option ? option : value;
  };
  setDefault(options.threads, countPhysicalCores());
  setDefault(options.context, model.default_context());
  setDefault(options.sequences, model.default_sequences());
  if (options.context > model.max_context())
    fail(LLMC_INVALID_ARGUMENT, "a context of ", options.context,
         " is beyond the ", model.max_context(),
         " tokens that the model was trained for; ask for no more");
  checkLimit("threads", options.threads, LLMC_MAX_THREADS);
  checkLimit("sequences", options.sequences, LLMC_MAX_SEQUENCES);
  uint64_t allTokens = uint64_t{options.context} * options.sequences;
  checkLimit("tokens in all sequences", allTokens, maxCacheTokens);

  setDefault(options.step_tokens, defaultStepTokens);
  setDefault(options.logit_rows, options.sequences);
  options.step_tokens = std::min<uint64_t>(options.step_tokens, allTokens);
  options.logit_rows = std::min(options.logit_rows, options.step_tokens);
  return options;
}

/// A graph with no attention has no pool, and pages of no bytes.
const schema::Pool *findPool(const schema::Program &program) {
  return program.pools()->size() ? program.pools()->Get(0) : nullptr;
}

CacheGeometry chooseGeometry(const schema::Program &program,
                             const llmc_session_options &options) {
  const schema::Pool *pool = findPool(program);
  CacheGeometry geometry = {pool ? pool->page_tokens() : options.context, 0,
                            options.sequences, options.context};
  geometry.pages = options.sequences * geometry.pagesFor(options.context);
  if (options.cache_tokens)
    geometry.pages =
        std::min(geometry.pages, geometry.pagesFor(options.cache_tokens));
  checkLimit("tokens of cache", uint64_t{geometry.pages} * geometry.pageTokens,
             maxCacheTokens);
  return geometry;
}

} // namespace

void checkTokens(std::span<const int32_t> tokens, const schema::Model &model) {
  for (int32_t token : tokens)
    if (static_cast<uint32_t>(token) >= model.token_limit())
      fail(LLMC_INVALID_ARGUMENT, "token ", token,
           " is not in the vocabulary, whose ids run from 0 to ",
           model.token_limit() - 1);
}

Session::Session(std::shared_ptr<const Artifact> source,
                 const llmc_session_options &requested)
    : artifact(std::move(source)),
      options(withDefaults(requested, artifact->model())),
      device(openDevice(*artifact, options)),
      geometry(chooseGeometry(device->program, options)), cache(geometry),
      arrays(limits(), geometry, device->program.query_tile()),
      schedule(device->program, device->processors, limits()) {
  const schema::Pool *pool = findPool(device->program);
  uint64_t pageBytes = pool ? pool->page_bytes() : 0;
  MemoryPlan plan = {.pageBytes = pageBytes,
                     .cache = checkedMultiply(geometry.pages, pageBytes),
                     .scratch = schedule.scratchBytes(),
                     .logits = logitBytes(options.logit_rows),
                     .stepArrays = arrays.blockBytes()};
  memory = device->load(plan);

  uint64_t weightBytes = artifact->weightBytes(device->program);
  Spaces spaces;
  spaces[Space::Weights] = {memory.weights, weightBytes};
  spaces[Space::Cache] = {memory.cache, plan.cache};
  spaces[Space::Scratch] = {memory.scratch, plan.scratch};
  spaces[Space::Logits] = {memory.logits, plan.logits};
  arrays.place(memory.stepArrays, spaces);
  schedule.bind(spaces);

  options.device = device->name.c_str();
  options.cache_tokens = geometry.pages * geometry.pageTokens;
  description = {.options = options,
                 .target = device->program.target()->c_str(),
                 .note = device->note.c_str(),
                 .weight_bytes = weightBytes,
                 .cache_bytes = plan.cache,
                 .work_bytes = plan.scratch + plan.logits + plan.stepArrays};
}

StepLimits Session::limits() const {
  return {options.step_tokens, options.logit_rows, options.sequences};
}

uint64_t Session::logitBytes(uint32_t rows) const {
  return uint64_t{rows} * artifact->model().logit_stride() * sizeof(float);
}

StepShape Session::checkAndMeasure(std::span<const llmc_input> inputs) const {
  if (inputs.empty())
    fail(LLMC_INVALID_ARGUMENT, "a step needs at least one token");
  StepShape shape;
  for (const llmc_input &input : inputs) {
    if (input.token_count == 0 || !input.tokens)
      fail(LLMC_INVALID_ARGUMENT, "an input needs at least one token");
    if (input.logit_count > input.token_count)
      fail(LLMC_INVALID_ARGUMENT, "an input of ", input.token_count,
           " tokens cannot give ", input.logit_count, " rows of logits");
    checkLimit("tokens in a step", uint64_t{shape.tokens} + input.token_count,
               options.step_tokens);
    checkTokens({input.tokens, input.token_count}, artifact->model());
    shape.tokens += input.token_count;
    shape.logitRows += input.logit_count;
    shape.queryTiles +=
        ceilDivide(input.token_count, device->program.query_tile());
  }
  checkLimit("rows of logits in a step", shape.logitRows, options.logit_rows);
  return shape;
}

void Session::step(std::span<const llmc_input> inputs) {
  if (deviceIsLost)
    fail(LLMC_DEVICE_ERROR,
         "the device failed in an earlier step; create a new session");
  Step step = {.shape = checkAndMeasure(inputs)};
  step.launches = schedule.resolve(step.shape);
  // The last thing that can refuse the step, and the first to change anything.
  step.copies = cache.extend(inputs);
  step.stepArrayBytes = arrays.write(memory.hostStepArrays, inputs, cache);
  step.logitBytes = logitBytes(step.shape.logitRows);

  logitRows = 0;
  deviceIsLost = true;
  device->run(step);
  deviceIsLost = false;
  logitRows = step.shape.logitRows;
}

void Session::append(llmc_sequence sequence, std::span<const int32_t> tokens) {
  cache.checkContext(sequence, tokens.size());
  uint32_t formerLength = cache.length(sequence);
  try {
    do {
      uint32_t count = std::min<size_t>(tokens.size(), options.step_tokens);
      llmc_input input = {sequence, tokens.data(), count,
                          count == tokens.size()};
      step({&input, 1});
      tokens = tokens.subspan(count);
    } while (!tokens.empty());
  } catch (const Error &) {
    cache.truncate(sequence, formerLength);
    throw;
  }
}

std::span<const float> Session::logits(uint32_t row) const {
  if (row >= logitRows)
    fail(LLMC_INVALID_ARGUMENT, "there is no row ", row,
         " of logits: the last step gave ", logitRows);
  const schema::Model &model = artifact->model();
  std::span values(memory.hostLogits + uint64_t{row} * model.logit_stride(),
                   model.vocabulary());
  if (!areFinite(values))
    fail(LLMC_NOT_FINITE,
         "the model gave a logit that is not finite; either its checkpoint "
         "holds a NaN or an infinity, or a weight, key, value or query is "
         "beyond f16's range (65504)");
  return values;
}

std::span<const llmc_kernel_time> Session::takeProfile() {
  if (!options.profile)
    fail(LLMC_INVALID_ARGUMENT, "the session was not created with `profile`");
  profile = device->takeProfile();
  return profile;
}

} // namespace llmc::runtime
