// AMD's cards, from the topology that amdgpu publishes.

#include "runtime/devices/doctor/linux/Tree.h"

namespace llmc::runtime {
namespace {

constexpr const char *containerFlags = "--device /dev/kfd --device /dev/dri";

/// 110001 is gfx1101, and 90010 is gfx90a.
std::string nameArchitecture(uint64_t version) {
  constexpr std::string_view digits = "0123456789abcdef";
  if (!version)
    return {};
  return concatenate("gfx", version / 10000) +
         digits[version / 100 % 100 % 16] + digits[version % 100 % 16];
}

/// The node's own `local_mem_size` is always 0.
uint64_t addUpMemory(const Tree &tree, const std::string &node) {
  constexpr uint64_t publicHeap = 1, privateHeap = 2;
  uint64_t bytes = 0;
  for (const std::string &bank : tree.list(node + "/mem_banks")) {
    std::string file = concatenate(node, "/mem_banks/", bank, "/properties");
    if (uint64_t heap = tree.readProperty(file, "heap_type");
        heap == publicHeap || heap == privateHeap)
      bytes += tree.readProperty(file, "size_in_bytes");
  }
  return bytes;
}

/// Without the topology, only the PCI ID tells a card that llmc could use from
/// an old or an integrated one.
void reportMissingModule(const Tree &tree, Survey &survey) {
  constexpr uint32_t firstRdna3 = 0x7440, lastRdna3 = 0x749f;
  for (const PciDevice &card : tree.findPciDevices(0x1002)) {
    if (card.driver == "vfio-pci")
      continue;
    bool matters = card.id >= firstRdna3 && card.id <= lastRdna3;
    std::string name = "AMD GPU at " + card.address;
    if (matters)
      survey.devices.push_back({.name = name});
    survey.add(matters ? LLMC_LEVEL_ERROR : LLMC_LEVEL_WARNING,
               "no-kernel-driver",
               name + " is not offered for compute by the amdgpu kernel module",
               "install Linux 6.1 or later and the card's firmware "
               "(firmware-amd-graphics or linux-firmware), and reboot; "
               "`dmesg | grep -E 'amdgpu|kfd'` says what failed");
  }
}

} // namespace

Survey surveyAmd(const std::string &root) {
  Tree tree(root);
  Survey survey = {.isComplete = tree.showsAllDevices()};
  std::string topology = "/sys/class/kfd/kfd/topology/nodes";
  if (!tree.has(topology))
    topology = "/sys/devices/virtual/kfd/kfd/topology/nodes";

  std::vector<std::string> nodes = {"/dev/kfd"};
  bool isAnyBarred = false;
  for (const std::string &number : tree.list(topology)) {
    std::string node = concatenate(topology, "/", number);
    std::string file = node + "/properties";
    // The device cgroup keeps a container from reading about others' cards.
    isAnyBarred |= tree.readLine(file).empty();
    if (!tree.readProperty(file, "simd_count"))
      continue;
    survey.devices.push_back(
        {.name = "AMD GPU " + number,
         .architecture =
             nameArchitecture(tree.readProperty(file, "gfx_target_version")),
         .driver = "amdgpu",
         .memoryBytes = addUpMemory(tree, node)});
    nodes.push_back(concatenate("/dev/dri/renderD",
                                tree.readProperty(file, "drm_render_minor")));
  }

  if (!survey.devices.empty()) {
    checkAccess(tree, nodes, containerFlags, survey);
  } else if (isAnyBarred) {
    survey.devices.push_back({.name = "AMD GPU", .driver = "amdgpu"});
    survey.add(
        LLMC_LEVEL_ERROR, "not-passed-in",
        "the kernel has an AMD GPU, but bars this process from it, as in "
        "a container that was not given it",
        concatenate("start the container with ", containerFlags));
  } else {
    reportMissingModule(tree, survey);
  }
  return survey;
}

} // namespace llmc::runtime
