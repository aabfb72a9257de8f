// Runs x86 kernels on a pool of threads.

#pragma once

#include "runtime/core/Device.h"
#include "runtime/devices/DeviceRequest.h"

namespace llmc::runtime {

/// Gives each slot the best of its programs that this CPU runs, and throws if
/// there is none. The slots take turns with all the threads: at any time most
/// of them only wait for a message.
Devices openCpuDevices(const Artifact &artifact,
                       std::span<const Vacancy> vacancies, uint32_t threads);

} // namespace llmc::runtime
