// Names the targets that suit this machine, for `--target native`.

#pragma once

#include <set>
#include <string>

namespace llmc::runtime {

/// The discrete GPUs in a copy of /sys/class/kfd/kfd/topology/nodes.
std::set<std::string> readAmdTargets(const std::string &nodesFolder);

/// Those of the GPUs, joined by commas, or else that of the CPU. Throws if a
/// GPU is present but cannot be used.
std::string findNativeTargets();

} // namespace llmc::runtime
