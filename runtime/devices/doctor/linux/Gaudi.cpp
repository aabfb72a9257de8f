// Intel's Gaudi cards. Synapse gives one status, 26, for most of these causes.
// A card is never opened: that is exclusive, and closing it resets it.

#include "runtime/devices/doctor/linux/Tree.h"
#include "runtime/platform/Platform.h"

#include <array>
#include <map>
#include <sstream>

namespace llmc::runtime {
namespace {

constexpr const char *containerFlags =
    "--runtime=habana -e HABANA_VISIBLE_DEVICES=all";

/// Where a generation of the kernel driver puts card N.
struct Naming {
  const char *folder, *prefix, *computeNode, *controlNode;
};
constexpr std::array<Naming, 2> namings = {
    {{"/sys/class/accel", "accel", "/dev/accel/accel",
      "/dev/accel/accel_controlD"},
     {"/sys/class/habanalabs", "hl", "/dev/hl", "/dev/hl_controlD"}}};

struct Gaudi {
  std::string name, number, attributes, computeNode, controlNode;
};

std::vector<Gaudi> findCards(const Tree &tree) {
  std::vector<Gaudi> cards;
  for (const Naming &naming : namings)
    for (const std::string &entry : tree.list(naming.folder, naming.prefix)) {
      std::string number = entry.substr(std::string_view(naming.prefix).size());
      std::string attributes = concatenate(naming.folder, "/", entry, "/");
      if (!tree.has(attributes + "device_type"))
        attributes += "device/";
      // Control nodes and other vendors' accelerators share the class.
      if (!number.starts_with('_') &&
          tree.readLine(attributes + "device_type").starts_with("GAUDI"))
        cards.push_back({"Gaudi " + number, number, attributes,
                         naming.computeNode + number,
                         naming.controlNode + number});
    }
  return cards;
}

/// For each device node, a process that has it open. Only root sees them all.
std::map<std::string, std::string> findHolders(const Tree &tree) {
  std::map<std::string, std::string> holders;
  for (const std::string &process : tree.list("/proc")) {
    std::string folder = "/proc/" + process;
    for (const std::string &descriptor : tree.list(folder + "/fd"))
      if (std::string file =
              tree.readLink(concatenate(folder, "/fd/", descriptor));
          file.starts_with("/dev/"))
        holders.emplace(
            file,
            concatenate(process, " (", tree.readLine(folder + "/comm"), ")"));
  }
  return holders;
}

void checkStatus(const Tree &tree, const Gaudi &card, Survey &survey) {
  std::string status = tree.readLine(card.attributes + "status");
  if (status == "Operational")
    return;
  // "In reset", "In reset after device release" and "In device creation".
  bool passes = status.starts_with("In ");
  survey.add(LLMC_LEVEL_ERROR, "not-operational",
             concatenate(card.name, " is not operational: its status is '",
                         status, "'"),
             passes
                 ? "wait a minute and try again"
                 : concatenate("see `dmesg | grep habanalabs`, then reset it "
                               "with `echo 1 | sudo tee ",
                               card.attributes, "hard_reset`, or reboot"));
}

/// Acquiring even one card starts the collectives library, which wants a verbs
/// device unless the card's network ports are off. That cannot be seen here.
void checkVerbs(const Tree &tree, const Gaudi &card, Survey &survey) {
  auto warn = [&](const std::string &lack, const std::string &fix) {
    survey.add(LLMC_LEVEL_WARNING, "no-verbs-device",
               concatenate(card.name, " has no ", lack,
                           ", a likely cause of \"Device acquire failed\" "
                           "(status 26)"),
               fix);
  };
  if (!tree.has("/sys/class/infiniband/hbl_" + card.number)) {
    std::string modules;
    for (const char *module :
         {"ib_uverbs", "habanalabs_en", "habanalabs_cn", "habanalabs_ib"})
      if (!tree.has(concatenate("/sys/module/", module)))
        modules += concatenate(" ", module);
    warn("verbs device hbl_" + card.number,
         modules.empty()
             ? "see `dmesg | grep habanalabs` and /var/log/habana_logs/hcl.log"
             : concatenate("run `sudo modprobe -a", modules,
                           "` on the host; Ubuntu has ib_uverbs in "
                           "linux-modules-extra"));
    return;
  }
  // The verbs node's number need not be the card's.
  for (const std::string &verbs :
       tree.list(card.attributes + "infiniband_verbs", "uverbs")) {
    Survey access;
    checkAccess(tree, {"/dev/infiniband/" + verbs}, containerFlags, access);
    for (const Finding &denial : access.findings)
      warn("usable verbs node /dev/infiniband/" + verbs, denial.fix);
  }
}

std::string readVariable(const char *name) {
  const char *value = std::getenv(name);
  return value ? value : "";
}

/// Null, with a finding, if none of the `names` loads.
void *loadLibrary(const std::vector<std::string> &names, const char *code,
                  const char *fix, Survey &survey) {
  std::string reason;
  for (const std::string &name : names) {
    try {
      return platform::openLibrary(name.c_str());
    } catch (const platform::Refusal &refusal) {
      reason = reason.empty() ? refusal.what() : reason;
    }
  }
  survey.add(LLMC_LEVEL_ERROR, code,
             concatenate("a Gaudi library cannot be loaded (", reason, ")"),
             fix);
  return nullptr;
}

/// "1.16" of "1.16.2-f195ec4".
std::string releaseOf(const std::string &version) {
  return version.substr(0, version.find('.', version.find('.') + 1));
}

void checkLibraries(const std::string &driverVersion, Survey &survey) {
  std::string folder = readVariable("RDMA_CORE_LIB");
  loadLibrary(
      {concatenate(folder, folder.empty() ? "" : "/", "libhbl.so"),
       "/opt/habanalabs/rdma-core/src/build/lib/libhbl.so"},
      "no-verbs-library",
      "install habanalabs-rdma-core, or set RDMA_CORE_LIB to the folder "
      "of libhbl.so",
      survey);
  std::istringstream kernelLibraries(readVariable("GC_KERNEL_PATH"));
  for (std::string name; std::getline(kernelLibraries, name, ':');)
    if (!name.empty())
      loadLibrary({name}, "no-library", "correct GC_KERNEL_PATH", survey);

  void *synapse = loadLibrary(
      {"libSynapse.so"}, "no-library",
      "install habanalabs-graph, and put its folder on the library path",
      survey);
  // Despite its name, this gives the library's own version.
  auto getVersion = reinterpret_cast<int (*)(char *, int)>(
      synapse ? platform::findSymbol(synapse, "synDriverGetVersion") : nullptr);
  std::array<char, 256> version{};
  if (getVersion && getVersion(version.data(), version.size() - 1) == 0 &&
      !driverVersion.empty() &&
      releaseOf(version.data()) != releaseOf(driverVersion))
    survey.add(LLMC_LEVEL_WARNING, "driver-mismatch",
               concatenate("libSynapse is ", version.data(),
                           " and the habanalabs kernel module is ",
                           driverVersion),
               "install the same release of both");
}

} // namespace

Survey surveyGaudi(const std::string &root) {
  Tree tree(root);
  Survey survey = {.isComplete = tree.showsAllDevices()};
  std::vector<Gaudi> cards = findCards(tree);
  if (cards.empty()) {
    for (const PciDevice &card : tree.findPciDevices(0x1da3))
      survey.devices.push_back(
          {.name = "Gaudi at " + card.address,
           .architecture = card.id == 0x1020 ? "gaudi2" : ""});
    if (!survey.devices.empty())
      survey.add(LLMC_LEVEL_ERROR, "no-kernel-driver",
                 survey.devices.front().name +
                     " is not offered by the habanalabs kernel module",
                 "install habanalabs-dkms and run `sudo modprobe habanalabs`; "
                 "`dmesg | grep habanalabs` says what failed");
    return survey;
  }

  std::string version = tree.readLine("/sys/module/habanalabs/version");
  std::map<std::string, std::string> holders = findHolders(tree);
  // A container is often given some of the cards, and that is no fault.
  bool isAnyPassedIn = std::ranges::any_of(
      cards, [&](const Gaudi &card) { return tree.has(card.computeNode); });
  for (const Gaudi &card : cards) {
    if (isAnyPassedIn && !tree.has(card.computeNode))
      continue;
    if (version.empty())
      version = tree.readLine(card.attributes + "driver_ver");
    std::string type = tree.readLine(card.attributes + "device_type");
    survey.devices.push_back(
        {.name = card.name,
         .architecture = type.starts_with("GAUDI2")   ? "gaudi2"
                         : type.starts_with("GAUDI3") ? "gaudi3"
                                                      : "gaudi1",
         .driver =
             concatenate("habanalabs", version.empty() ? "" : " ", version)});
    checkStatus(tree, card, survey);
    checkAccess(tree, {card.computeNode, card.controlNode}, containerFlags,
                survey);
    if (auto holder = holders.find(card.computeNode); holder != holders.end())
      survey.add(LLMC_LEVEL_ERROR, "busy",
                 concatenate(card.name, " is busy: process ", holder->second,
                             " holds it"),
                 "end that process or use another card; each serves one "
                 "process at a time");
    checkVerbs(tree, card, survey);
  }
  checkLibraries(version, survey);
  return survey;
}

} // namespace llmc::runtime
