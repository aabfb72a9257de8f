// Runs x86 kernels on a pool of threads.

#pragma once

#include "runtime/core/Device.h"

namespace llmc::runtime {

/// Takes the best of `programs` that this CPU runs. Throws if there is none.
std::unique_ptr<Device>
openCpuDevice(const Artifact &artifact,
              std::span<const schema::Program *const> programs,
              uint32_t threads);

} // namespace llmc::runtime
