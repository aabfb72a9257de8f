// A model loaded on its devices: checks a step, and hands it to them.

#pragma once

#include "runtime/core/Followers.h"
#include "runtime/core/Profiler.h"
#include "runtime/core/SessionInfo.h"

namespace llmc::runtime {

/// Throws unless each token is one of the model's.
void checkTokens(std::span<const int32_t> tokens, const schema::Model &model);

/// Fills in `threads`, if it is 0.
llmc_session_options withThreads(llmc_session_options options);

class Session {
public:
  Session(std::shared_ptr<const Artifact> artifact,
          const llmc_session_options &requested, Host host, Ranks ranks = {});

  const llmc_session_info &info() const { return description.get(); }
  PagedCache &sequences() { return cache; }
  const PagedCache &sequences() const { return cache; }

  void step(std::span<const llmc_input> inputs);
  /// `samplers` and `tokens` have an item for each input.
  void stepAndSample(std::span<const llmc_input> inputs,
                     std::span<Sampler *const> samplers,
                     std::span<int32_t> tokens);
  void append(llmc_sequence sequence, std::span<const int32_t> tokens);
  /// Throws if one of them is not finite.
  std::span<const float> logits(uint32_t row);

  /// Throws unless the session was created with `profile`.
  Profiler &profile();
  llmc_limits measureLimits();

private:
  void checkDevice() const;
  void checkInput(const llmc_input &input) const;
  /// Checks the step, and starts all that must come before it.
  void admit(std::span<const llmc_input> inputs);
  /// Starts the first `count` waiting tokens, in as many steps as they take.
  /// An append reports its progress, and ends with a row of logits.
  void startWaiting(llmc_sequence sequence, uint32_t count, bool isAppend);
  /// One step over tokens that the cache has admitted. Earlier ones may still
  /// be on their way through the devices.
  void start(std::span<const llmc_input> inputs,
             std::span<Sampler *const> samplers = {});
  /// Waits for all steps. No call returns without it.
  void finish();

  std::shared_ptr<const Artifact> artifact;
  Host host;
  llmc_session_options options;
  Followers followers;
  Team team;
  Slot &logitsSlot;
  PagedCache cache;
  Profiler profiler;
  SessionInfo description;
};

} // namespace llmc::runtime
