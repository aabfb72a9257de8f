// The memory that a session takes on a device, known without loading anything.

#include "runtime/core/Footprint.h"

#include "runtime/core/Arithmetic.h"
#include "runtime/core/Layout.h"

namespace llmc::runtime {

static constexpr uint32_t defaultStepTokens = 512;

llmc_session_options withDefaults(llmc_session_options options,
                                  const schema::Model &model) {
  auto setDefault = [](uint32_t &option, uint64_t value) {
    option = option ? option : value;
  };
  setDefault(options.context, model.default_context());
  setDefault(options.sequences, model.default_sequences());
  if (options.context > model.max_context())
    fail(LLMC_INVALID_ARGUMENT, "a context of ", options.context,
         " is beyond the ", model.max_context(),
         " tokens that the model was trained for; ask for no more, or stretch "
         "its positions with `llmc compile --rope-scale`");
  checkLimit("sequences", options.sequences, LLMC_MAX_SEQUENCES);
  uint64_t allTokens = uint64_t{options.context} * options.sequences;
  checkLimit("tokens in all sequences", allTokens, maxCacheTokens);

  setDefault(options.step_tokens, defaultStepTokens);
  setDefault(options.logit_rows, options.sequences);
  options.step_tokens = std::min<uint64_t>(options.step_tokens, allTokens);
  options.logit_rows = std::min(options.logit_rows, options.step_tokens);
  return options;
}

uint64_t Footprint::total() const {
  return checkedAdd(checkedAdd(weights, cache), scratch);
}

Footprint findFootprint(const schema::Model &model, const schema::Plan &plan,
                        const schema::Program &program, uint64_t weightBytes,
                        const llmc_session_options &options) {
  return Layout(model, plan, program, weightBytes, withDefaults(options, model))
      .memory.footprint();
}

} // namespace llmc::runtime
