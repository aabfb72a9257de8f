// Which target suits a device.

#pragma once

#include "runtime/devices/doctor/Survey.h"

namespace llmc::runtime {

/// The best target for an architecture such as "sm_87", or "" if llmc has none.
std::string findTarget(const std::string &architecture);

/// Completes "the card is ...", with what to compile for.
std::string adviseTarget(const std::string &architecture);

/// Whether it is a GPU inside a CPU, which nobody expects a model to run on.
bool isIntegrated(const DeviceDescription &device);

/// Fills in the devices' targets, and adds a finding for those without one.
void assignTargets(Survey &survey);

} // namespace llmc::runtime
