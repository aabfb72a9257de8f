// What a session needs from a CPU or a GPU.

#pragma once

#include "runtime/core/Artifact.h"
#include "runtime/core/Layout.h"

#include <chrono>

namespace llmc::runtime {

struct Step {
  StepShape shape;
  std::span<const CacheCopy> copies;
  /// The same whenever `shape` is.
  std::span<const Launch> launches;
  /// What the host has written, and what it wants to read.
  std::array<Range, 2> inputs;
  Range outputs;
  /// Unless empty, gets the time of each launch.
  std::span<double> seconds;
};

inline double secondsSince(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
      .count();
}

/// A processor with one program's kernels loaded. The artifact outlives it.
class Device {
public:
  Device(const Device &) = delete;
  virtual ~Device() = default;

  /// Loads the weights and takes all memory, with the cache zeroed. Call once.
  /// `host` begins loading once there is known to be room.
  virtual DeviceMemory load(const MemoryPlan &plan, Host &host) = 0;
  /// Returns when the step is done and the host can read its outputs.
  virtual void run(const Step &step) = 0;
  /// Lets the host read more of the last step's outputs.
  virtual void download(Range outputs) = 0;
  /// Runs a `schema::Probe` on a new buffer, once for each of `seconds`.
  virtual void timeProbe(uint32_t kernel, uint32_t tasks, uint64_t turns,
                         uint64_t bytes, std::span<double> seconds) = 0;

  const Artifact &artifact;
  const schema::Program &program;
  /// For people.
  std::string name;
  /// What the user should be told, if anything. A step may add to it, once.
  std::string note;
  /// The value of `schema::Parameter::Processors`.
  uint32_t processors = 0;

protected:
  /// Fills a probe's buffer. As floats of any size these are normal numbers,
  /// and unlike zeros they make the circuits work.
  static constexpr uint8_t probeByte = 0x35;

  Device(const Artifact &artifact, const schema::Program &program)
      : artifact(artifact), program(program) {}
};

/// Opens the device that `options.device` names, or the best one for the
/// artifact. `options.threads` is not 0.
std::unique_ptr<Device> openDevice(const Artifact &artifact,
                                   const llmc_session_options &options,
                                   const Host &host);

} // namespace llmc::runtime
