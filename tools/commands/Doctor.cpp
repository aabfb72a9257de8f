// `llmc doctor`: the machine's devices, what is wrong, and whether a file runs.

#include "tools/commands/Json.h"
#include "tools/commands/Model.h"

#include <algorithm>

namespace llmc::tools {
namespace {

struct Verdict {
  bool runs;
  std::string message;
};

struct Report {
  const llmc_machine_info &machine;
  std::span<const llmc_device_info> devices{machine.devices,
                                            machine.device_count};
  std::span<const llmc_finding> findings{machine.findings,
                                         machine.finding_count};
  std::optional<Verdict> verdict;
};

const char *nameOf(llmc_level level) {
  return level == LLMC_LEVEL_ERROR     ? "error"
         : level == LLMC_LEVEL_WARNING ? "warning"
                                       : "note";
}

Verdict judge(const llmc_machine *machine, const LoadOptions &load) try {
  llmc_session_options options = toSessionOptions(load);
  const char *where = nullptr;
  check(
      llmc_machine_check(machine, Artifact(load.file).get(), &options, &where));
  return {true, where};
} catch (const std::runtime_error &error) {
  return {false, error.what()};
}

std::string describe(const llmc_device_info &device) {
  std::string text = device.name;
  auto add = [&](const std::string &part) {
    text += part.empty() || text.empty() ? part : ", " + part;
  };
  add(device.architecture);
  if (device.memory_bytes)
    add(formatSize(device.memory_bytes));
  if (device.free_bytes)
    add(formatSize(device.free_bytes) + " free");
  add(device.driver);
  return text;
}

void printText(const Report &report, const std::string &file) {
  auto printRow = [](std::string_view label, std::string_view text) {
    fmt::print("{:10}{}\n", label, text);
  };
  for (const llmc_device_info &device : report.devices) {
    printRow(*device.device ? device.device : "unusable", describe(device));
    if (&device == report.devices.data())
      printRow("features", report.machine.cpu_features);
  }
  printRow("compile", fmt::format("--target {}", report.machine.targets));
  for (const llmc_finding &finding : report.findings) {
    printRow(nameOf(finding.level), finding.cause);
    if (*finding.fix)
      printRow("  fix", finding.fix);
  }
  if (report.verdict)
    fmt::print("\n{} {} here: {}\n", file,
               report.verdict->runs ? "runs" : "does not run",
               report.verdict->message);
}

Json toJson(const Report &report, const std::string &file) {
  Json json = {{"target", report.machine.targets},
               {"cpu_features", report.machine.cpu_features},
               {"devices", Json::array()},
               {"findings", Json::array()}};
  for (const llmc_device_info &device : report.devices)
    json["devices"].push_back({{"device", device.device},
                               {"name", device.name},
                               {"architecture", device.architecture},
                               {"target", device.target},
                               {"driver", device.driver},
                               {"memory_bytes", device.memory_bytes},
                               {"free_bytes", device.free_bytes}});
  for (const llmc_finding &finding : report.findings)
    json["findings"].push_back({{"level", nameOf(finding.level)},
                                {"code", finding.code},
                                {"cause", finding.cause},
                                {"fix", finding.fix}});
  if (report.verdict)
    json["file"] = {{"path", file},
                    {"runs", report.verdict->runs},
                    {"message", report.verdict->message}};
  return json;
}

} // namespace

void doctor(const DoctorOptions &options) {
  llmc_machine *examined = nullptr;
  check(llmc_machine_examine(options.root.c_str(), &examined));
  Owned<llmc_machine> machine(examined, llmc_machine_free);
  Report report = {*llmc_machine_get_info(examined)};
  const std::string &file = options.load.file;
  if (!file.empty())
    report.verdict = judge(examined, options.load);

  if (options.json)
    printJson(toJson(report, file));
  else
    printText(report, file);
  flushOutput();
  if (report.verdict && !report.verdict->runs)
    failCommand("{} does not run here", file);
  if (!report.verdict && std::ranges::count(report.findings, LLMC_LEVEL_ERROR,
                                            &llmc_finding::level))
    failCommand("a device here cannot be used");
}

} // namespace llmc::tools
