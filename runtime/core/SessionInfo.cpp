// Describes a session in the structures of the C API.

#include "runtime/core/SessionInfo.h"

namespace llmc::runtime {
namespace {

/// The slots' texts that are not empty, each once. With `counts`, one that
/// several slots have says how many.
std::string join(std::span<const SlotDescription> slots,
                 std::string SlotDescription::*field, const char *separator,
                 bool counts = false) {
  std::string list;
  for (const SlotDescription &slot : slots) {
    const std::string &text = slot.*field;
    if (text.empty() || &*std::ranges::find(slots, text, field) != &slot)
      continue;
    auto count = counts ? std::ranges::count(slots, text, field) : 1;
    list += concatenate(list.empty() ? "" : separator,
                        count > 1 ? concatenate(count, " x ") : "", text);
  }
  return list;
}

} // namespace

void SessionInfo::describe(const llmc_session_options &options,
                           std::vector<SlotDescription> descriptions) {
  slots = std::move(descriptions);
  std::ranges::sort(slots, {}, &SlotDescription::slot);
  for (const SlotDescription &slot : slots) {
    const MemoryPlan &memory = slot.memory;
    slotInfos.push_back(
        {.device = slot.place.c_str(),
         .name = slot.name.c_str(),
         .target = slot.target.c_str(),
         .rank = slot.rank,
         .weight_bytes = memory.weights,
         .cache_bytes = memory.cache,
         .work_bytes = memory.scratch + memory.inputs + memory.outputs});
    info.weight_bytes += slotInfos.back().weight_bytes;
    info.cache_bytes += slotInfos.back().cache_bytes;
    info.work_bytes += slotInfos.back().work_bytes;
  }
  devices = join(slots, &SlotDescription::name, " + ", /*counts=*/true);
  targets = join(slots, &SlotDescription::target, ",");
  info.options = options;
  info.options.device = devices.c_str();
  info.target = targets.c_str();
  info.slots = slotInfos.data();
  info.slot_count = slotInfos.size();
  joinNotes();
}

void SessionInfo::joinNotes() {
  info.note =
      notes.emplace_back(join(slots, &SlotDescription::note, ". ")).c_str();
}

bool SessionInfo::updateNote(const Device &device) {
  std::string &known = slots[device.program.slot()].note;
  if (known == device.note)
    return false;
  known = device.note;
  joinNotes();
  return true;
}

} // namespace llmc::runtime
