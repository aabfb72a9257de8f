// The user's choice of devices, as `llmc_session_options.device` spells it.

#pragma once

#include "runtime/schema/artifact_generated.h"

#include <optional>
#include <string>
#include <string_view>

namespace llmc::runtime {

struct DeviceRequest {
  /// Reads `NAME[:INDEX][+ptx]` or `INDEX`, any number of them between commas.
  static std::vector<DeviceRequest> parseList(std::string_view text);

  bool allows(const schema::Program &program) const;

  /// A kind of device or a target; empty for any.
  std::string name;
  std::optional<int> card;
  bool onlyPtx = false;
};

/// A slot that needs a device.
struct Vacancy {
  DeviceRequest request;
  /// Those of the slot that the request allows.
  std::vector<const schema::Program *> programs;
};

/// "cpu", "cuda" or "hip"; empty for a kind that this runtime does not know.
std::string_view nameOf(schema::DeviceKind kind);

/// The programs' targets, each once.
std::string listTargets(const std::vector<const schema::Program *> &programs);

} // namespace llmc::runtime
