// Joins what a GPU's driver says to what the operating system shows.

#pragma once

#include "runtime/core/Host.h"
#include "runtime/devices/doctor/Survey.h"
#include "runtime/devices/gpu/Driver.h"

namespace llmc::runtime {

/// Starts the driver of `kind`, which then has at least one card. Otherwise the
/// exception's text is the diagnosis; it is `NoGpu` unless the driver is
/// broken.
std::shared_ptr<Driver> startDriver(schema::DeviceKind kind, const Host &host);

/// The variables that limit which cards its driver shows; "" if none is set.
std::string describeVisibility(schema::DeviceKind kind);

/// The devices of `kind`, and all that is wrong with them. Measuring their
/// memory takes a context on each, for a moment.
Survey examineGpus(schema::DeviceKind kind, const std::string &root,
                   bool measuresMemory);

/// Causes and fixes, for an error's text.
std::string describe(const std::vector<Finding> &findings);

} // namespace llmc::runtime
