// Prints a memory plan for people.

#include "compiler/driver/MemoryPlan.h"

#include "compiler/artifact/Plans.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <numeric>

namespace llmc::compiler {

namespace {
struct Row {
  std::string name, layers;
  DeviceUse use;
};
} // namespace

std::string printBytes(uint64_t bytes) {
  if (bytes < 1024)
    return fmt::format("{} B", bytes);
  double size = bytes / 1024.0;
  for (const char *unit : {"KiB", "MiB"}) {
    if (size < 1024)
      return fmt::format("{:.1f} {}", size, unit);
    size /= 1024;
  }
  return fmt::format("{:.2f} GiB", size);
}

std::pair<int64_t, int64_t> MemoryPlan::getLayers(int64_t slot) const {
  auto stage = split.stageLayers.begin() + slot / split.ranks;
  return {std::accumulate(split.stageLayers.begin(), stage, split.hostLayers),
          *stage};
}

static std::vector<Row> listRows(const MemoryPlan &plan) {
  auto printLayers = [](std::pair<int64_t, int64_t> layers) {
    auto [first, count] = layers;
    return count ? fmt::format("{}-{}", first, first + count - 1) : "-";
  };
  std::vector<Row> rows;
  rows.reserve(plan.devices.size() + 1);
  for (const DeviceUse &use : plan.devices)
    rows.push_back(
        {fmt::format("{} {}", plan.isForCpus ? "cpu" : "card", rows.size()),
         printLayers(plan.getLayers(std::ssize(rows))), use});
  if (plan.host)
    rows.push_back(
        {"host", printLayers({0, plan.split.hostLayers}), *plan.host});
  return rows;
}

static std::string printTable(const std::vector<Row> &rows) {
  constexpr std::string_view line =
      "{:<8}{:>9}{:>12}{:>12}{:>12}{:>12}{:>12}{:>12}\n";
  std::string text = fmt::format(line, "device", "layers", "weights", "cache",
                                 "scratch", "reserve", "total", "vram");
  for (const auto &[name, layers, use] : rows)
    text += fmt::format(line, name, layers, printBytes(use.weights),
                        printBytes(use.cache), printBytes(use.scratch),
                        printBytes(use.reserve), printBytes(use.getTotal()),
                        use.capacity ? printBytes(use.capacity) : "-");
  return text;
}

/// All bars have one scale. What does not fit lies beyond the bracket.
static std::string printBars(const std::vector<Row> &rows) {
  constexpr double columns = 60;
  uint64_t longest = 1;
  for (const Row &row : rows)
    longest = std::max({longest, row.use.getTotal(), row.use.capacity});
  auto scale = [&](uint64_t bytes) -> size_t {
    return std::lround(columns * bytes / longest);
  };

  std::string text;
  for (const auto &[name, layers, use] : rows) {
    std::string bar(scale(use.weights), '#');
    bar.resize(scale(use.weights + use.cache), '=');
    bar.resize(scale(use.getAllocated()), '+');
    bar.resize(scale(use.getTotal()), '.');
    size_t end = use.capacity ? scale(use.capacity) : bar.size();
    bar.resize(std::max(bar.size(), end), ' ');
    text += fmt::format("{:<8}[{}", name, bar.insert(end, "]"));
    if (!use.fits())
      text += " " + printBytes(use.getTotal() - use.capacity) + " over";
    else if (use.capacity)
      text += " " + printBytes(use.capacity - use.getTotal()) + " free";
    text += '\n';
  }
  return text +
         fmt::format("{:9}# weights  = cache  + scratch  . reserve\n", "");
}

static std::string printVerdict(const MemoryPlan &plan) {
  if (!plan.hasLimits())
    return "No memory size is known, so nothing was checked. Give one with "
           "--vram.\n";
  std::string text = plan.fits() ? "It fits" : "It does not fit";
  if (plan.maxContext == 0)
    return text + ", with any context.\n";
  return text + fmt::format(". The longest context that fits is {} of {}.\n",
                            plan.maxContext, plan.trainedContext);
}

static std::string printRemedies(const std::vector<Remedy> &remedies) {
  if (remedies.empty())
    return "";
  std::string text = "Each of these would fit:\n";
  for (const Remedy &remedy : remedies)
    text += fmt::format("  {:<18}  {}\n",
                        fmt::to_string(fmt::join(remedy.options, " ")),
                        remedy.cost);
  return text;
}

std::string MemoryPlan::print() const {
  std::string text =
      fmt::format("{}: context {}, {} cache", model, context, cacheFormat);
  if (sequences > 1)
    text += fmt::format(", {} sequences", sequences);
  if (split.getSlots() > 1)
    text += "; " + describe(split);
  std::vector<Row> rows = listRows(*this);
  return fmt::format("{}\n\n{}\n{}\n{}{}", text, printTable(rows),
                     printBars(rows), printVerdict(*this),
                     printRemedies(remedies));
}

} // namespace llmc::compiler
