// A model loaded on a device: checks a step, and takes it through the parts.

#pragma once

#include "runtime/core/Profiler.h"
#include "runtime/core/Results.h"
#include "runtime/core/StepArrays.h"

namespace llmc::runtime {

/// Throws unless each token is one of the model's.
void checkTokens(std::span<const int32_t> tokens, const schema::Model &model);

class Session {
public:
  Session(std::shared_ptr<const Artifact> artifact,
          const llmc_session_options &requested, Host host);

  const llmc_session_info &info() const { return description; }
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
  StepShape measure(std::span<const llmc_input> inputs) const;
  StepReach findReach(std::span<const llmc_input> inputs) const;
  /// Checks the step, and runs all that must come before it.
  void admit(std::span<const llmc_input> inputs);
  /// Runs the first `count` waiting tokens, in as many steps as they take.
  /// An append reports its progress, and ends with a row of logits.
  void runWaiting(llmc_sequence sequence, uint32_t count, bool isAppend);
  /// One step over tokens that the cache has admitted.
  void run(std::span<const llmc_input> inputs,
           std::span<Sampler *const> samplers = {});

  std::shared_ptr<const Artifact> artifact;
  Host host;
  llmc_session_options options;
  std::unique_ptr<Device> device;
  Layout layout;
  PagedCache cache;
  Schedule schedule;
  DeviceMemory memory{};
  Results results;
  Profiler profiler;
  std::vector<CacheCopy> copies;
  /// Outlives a change to the device's own.
  std::string firstNote;
  llmc_session_info description{};
  /// Set while the device runs, and so for good if it fails.
  bool deviceIsLost = false;
};

} // namespace llmc::runtime
