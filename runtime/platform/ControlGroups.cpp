// Reads CPU quotas from control groups of versions 1 and 2.

#include "runtime/platform/ControlGroups.h"

#include "runtime/core/Arithmetic.h"

#include <algorithm>
#include <fstream>

namespace llmc::runtime::platform {

/// The least quota of a group and those above it. In a container the mount may
/// start at the container's own group, which the last turn then finds.
static uint64_t readQuotaOf(const std::string &mount, std::string group) {
  uint64_t least = UINT32_MAX;
  for (group += '/'; group.find('/') != std::string::npos;) {
    group.erase(group.rfind('/'));
    // No limit is "max" in version 2 and -1 in version 1.
    int64_t quota = 0, period = 0;
    if (!(std::ifstream(mount + group + "/cpu.max") >> quota >> period)) {
      std::ifstream(mount + group + "/cpu.cfs_quota_us") >> quota;
      std::ifstream(mount + group + "/cpu.cfs_period_us") >> period;
    }
    if (quota > 0 && period > 0)
      least = std::min(least, ceilDivide(quota, period));
  }
  return least;
}

uint32_t readProcessorQuota(const std::string &root) {
  uint64_t least = UINT32_MAX;
  std::ifstream groups(root + "/proc/self/cgroup");
  // A line is "number:controllers:group". Version 2 names no controllers.
  for (std::string number, controllers, group;
       std::getline(groups, number, ':') &&
       std::getline(groups, controllers, ':') && std::getline(groups, group);)
    if (controllers.empty())
      least = std::min(least, readQuotaOf(root + "/sys/fs/cgroup", group));
    else if (("," + controllers + ",").find(",cpu,") != std::string::npos)
      least = std::min(least, readQuotaOf(root + "/sys/fs/cgroup/cpu", group));
  return least;
}

} // namespace llmc::runtime::platform
