// Why this process may not open a device node.

#include "runtime/devices/doctor/linux/Tree.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

namespace llmc::runtime {
namespace {

/// Room for the strings of a record in the user or group database.
constexpr size_t recordBytes = 1 << 20;

/// What the databases say now, which a running process has not picked up.
struct Membership {
  explicit Membership(gid_t id)
      : user(std::to_string(geteuid())), group(std::to_string(id)) {
    std::string strings(recordBytes, 0);
    struct group groupRecord{}, *foundGroup = nullptr;
    getgrgid_r(id, &groupRecord, strings.data(), recordBytes, &foundGroup);
    if (foundGroup)
      group = foundGroup->gr_name;

    passwd userRecord{}, *foundUser = nullptr;
    getpwuid_r(geteuid(), &userRecord, strings.data(), recordBytes, &foundUser);
    if (!foundUser)
      return;
    user = foundUser->pw_name;
    std::vector<gid_t> ids(NGROUPS_MAX);
    int count = ids.size();
    if (getgrouplist(user.c_str(), foundUser->pw_gid, ids.data(), &count) > 0)
      isListed = std::count(ids.begin(), ids.begin() + count, id);
  }

  std::string user, group;
  bool isListed = false;
};

Finding explainDenial(const Tree &tree, const std::string &node) {
  constexpr mode_t groupMayUse = S_IRGRP | S_IWGRP;
  struct stat status{};
  // Nobody should be told to join root's group.
  if (stat(tree.locate(node).c_str(), &status) != 0 || status.st_gid == 0 ||
      (status.st_mode & groupMayUse) != groupMayUse ||
      group_member(status.st_gid))
    return {LLMC_LEVEL_ERROR, "no-permission",
            concatenate("you may not read and write ", node,
                        ", and no group would let you"),
            "install the driver's udev rules, which give it mode 0660 and a "
            "group such as render, and join that group"};

  Membership member(status.st_gid);
  std::string needs = concatenate(node, " needs the ", member.group, " group");
  if (member.isListed)
    return {LLMC_LEVEL_ERROR, "stale-login",
            concatenate(needs, ", which user ", member.user,
                        " is in, but this process is not"),
            concatenate("log out and log in again (`newgrp ", member.group,
                        "` mends one shell; restart a service)")};
  return {LLMC_LEVEL_ERROR, "not-in-group",
          concatenate(needs, ", and user ", member.user, " is not in it"),
          concatenate("run `sudo usermod -aG ", member.group, " ", member.user,
                      "`, then log out and in (for a container: --group-add ",
                      status.st_gid, ")")};
}

} // namespace

void checkAccess(const Tree &tree, const std::vector<std::string> &nodes,
                 const char *flags, Survey &survey) {
  for (const std::string &node : nodes) {
    // This heeds ACLs and the device cgroup too, and opens nothing.
    if (faccessat(AT_FDCWD, tree.locate(node).c_str(), R_OK | W_OK,
                  AT_EACCESS) == 0)
      continue;
    int reason = errno;
    Finding finding =
        reason == EACCES
            ? explainDenial(tree, node)
            : Finding{
                  LLMC_LEVEL_ERROR, "not-passed-in",
                  concatenate("the kernel has the device, but ", node,
                              reason == EPERM ? " is barred" : " is missing",
                              ", as in a container that was not given it"),
                  concatenate("start the container with ", flags)};
    // Nodes that need the same fix are named once.
    if (!std::ranges::count(survey.findings, finding.fix, &Finding::fix))
      survey.findings.push_back(std::move(finding));
  }
}

} // namespace llmc::runtime
