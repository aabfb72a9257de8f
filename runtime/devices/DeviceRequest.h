// The user's choice of a device, as `llmc_session_options.device` spells it.

#pragma once

#include "runtime/schema/artifact_generated.h"

#include <optional>
#include <string>
#include <string_view>

namespace llmc::runtime {

struct DeviceRequest {
  /// Reads `NAME[:INDEX][+ptx]`.
  static DeviceRequest parse(std::string_view text);

  bool allows(const schema::Program &program) const;

  /// A kind of device or a target; empty for any.
  std::string name;
  std::optional<int> card;
  bool onlyPtx = false;
};

} // namespace llmc::runtime
