// All of a machine's devices and findings, for `llmc doctor` and `native`.

#pragma once

#include "runtime/core/Artifact.h"
#include "runtime/devices/doctor/Survey.h"

namespace llmc::runtime {

/// Owns all that `info` points to.
class Machine {
public:
  explicit Machine(std::string root);
  Machine(const Machine &) = delete;

  const llmc_machine_info &info() const { return description; }

  /// Says where the artifact would run, or throws what a session would.
  std::string check(const std::shared_ptr<const Artifact> &artifact,
                    const llmc_session_options &options) const;

private:
  std::string root;
  std::vector<Survey> surveys;
  std::string cpuFeatures, targets;
  std::vector<llmc_device_info> devices;
  std::vector<llmc_finding> findings;
  llmc_machine_info description;
};

/// Those of the usable GPUs, joined by commas, or else that of the CPU. Throws
/// if there are GPUs and none can be used.
std::string findNativeTargets();

} // namespace llmc::runtime
