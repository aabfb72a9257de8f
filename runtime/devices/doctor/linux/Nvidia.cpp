// NVIDIA's cards, kernel module and device nodes.

#include "runtime/devices/doctor/linux/Tree.h"

namespace llmc::runtime {

Survey surveyNvidia(const std::string &root) {
  Tree tree(root);
  Survey survey = {.isComplete = tree.showsAllDevices()};
  std::string version = tree.readLine("/sys/module/nvidia/version");
  std::string driver = version.empty() ? "" : "nvidia " + version;
  std::vector<PciDevice> cards = tree.findPciDevices(0x10de);
  // Such a card belongs to a virtual machine.
  std::erase_if(
      cards, [](const PciDevice &card) { return card.driver == "vfio-pci"; });
  for (const PciDevice &card : cards)
    survey.devices.push_back(
        {.name = "NVIDIA GPU at " + card.address, .driver = driver});

  if (tree.has("/sys/module/nvidia") || tree.has("/dev/nvidiactl")) {
    if (cards.empty())
      survey.devices.push_back({.name = "NVIDIA GPU", .driver = driver});
    // The driver makes the other nodes as it needs them.
    checkAccess(tree, {"/dev/nvidiactl"},
                "--gpus all (outside one, run nvidia-smi as root, which makes "
                "the nodes)",
                survey);
  } else if (!cards.empty()) {
    const std::string &other = cards.front().driver;
    survey.add(LLMC_LEVEL_ERROR, "no-kernel-driver",
               concatenate(survey.devices.front().name,
                           " lacks the nvidia kernel module",
                           other.empty() ? "" : ": it is driven by ", other),
               "install NVIDIA's driver and reboot; under Secure Boot its "
               "module must be signed");
  }
  return survey;
}

} // namespace llmc::runtime
