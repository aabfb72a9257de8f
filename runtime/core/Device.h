// What a session needs from a CPU or a GPU.

#pragma once

#include "runtime/core/Artifact.h"
#include "runtime/core/Layout.h"

#include <chrono>

namespace llmc::runtime {

class Exchange;
class Ranks;

struct Step {
  StepShape shape;
  std::span<const CacheCopy> copies;
  /// These two are the same whenever `shape` is.
  std::span<const Launch> launches;
  std::span<const Transfer> transfers;
  Exchange *exchange = nullptr;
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

  /// Throws unless so much memory is free.
  virtual void checkRoom(const Footprint &needed) = 0;
  /// Host memory for messages, which lasts as long as the device.
  virtual std::byte *makeMailbox(uint64_t bytes) = 0;
  /// Loads the weights and takes all memory, with the cache zeroed. Call once.
  virtual DeviceMemory load(const MemoryPlan &plan, Host &host) = 0;
  /// Returns when the step is done and the host can read its outputs.
  virtual void run(const Step &step) = 0;
  /// Lets the host read more of the last step's outputs.
  virtual void download(Range outputs) = 0;
  /// Waits for whatever a failed step has left running.
  virtual void settle() noexcept = 0;
  /// Runs a `schema::Probe` on a new buffer, once for each of `seconds`.
  virtual void timeProbe(uint32_t kernel, uint32_t tasks, uint64_t turns,
                         uint64_t bytes, std::span<double> seconds) = 0;

  const Artifact &artifact;
  const schema::Program &program;
  /// As `llmc_session_options.device` spells it.
  std::string place;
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

  /// Takes the step through its transfers and the stretches of launches between
  /// them, by the functions below. The last stretch may still be running.
  void runStretches(const Step &step);

  // Each of these follows all earlier ones, and need not wait for its own end.
  virtual void launch(const Step &step, size_t first, size_t count) = 0;
  virtual void copyIn(const std::byte *from, Region to) = 0;
  // These two wait: until `from` is no longer read, and until `to` is written.
  virtual void awaitCopyIn() = 0;
  virtual void copyOut(Region from, std::byte *to) = 0;
};

using Devices = std::vector<std::unique_ptr<Device>>;

/// Opens a device for each slot of this rank, in order: those that
/// `options.device` names, or the best for the artifact or for `only` one of
/// its plans. `options` have their defaults.
Devices openDevices(const Artifact &artifact,
                    const llmc_session_options &options, const Host &host,
                    const Ranks &ranks, const schema::Plan *only = nullptr);

} // namespace llmc::runtime
