// The limit that Linux's control groups put on this process's CPU time.

#pragma once

#include <cstdint>
#include <string>

namespace llmc::runtime::platform {

/// In processors, rounded up, as `docker run --cpus` sets it. `UINT32_MAX` if
/// there is none. `root` is put before /proc and /sys.
uint32_t readProcessorQuota(const std::string &root = "");

} // namespace llmc::runtime::platform
