// Finds a card, and the program and image that suit it and its driver.

#pragma once

#include "runtime/core/Device.h"
#include "runtime/devices/DeviceRequest.h"
#include "runtime/devices/gpu/Driver.h"

namespace llmc::runtime {

/// Opens the first card that runs one of `programs`, which are all for
/// `driver`'s kind of device. Throws `NoGpu` if no card has a suitable
/// architecture, and another `Error` if one has and still cannot be used.
std::unique_ptr<Device>
openGpuDevice(const Artifact &artifact,
              std::span<const schema::Program *const> programs,
              const std::shared_ptr<const Driver> &driver,
              const DeviceRequest &request, uint32_t threads);

} // namespace llmc::runtime
