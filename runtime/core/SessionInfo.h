// Describes a session in the structures of the C API.

#pragma once

#include "runtime/core/Slot.h"

#include <list>

namespace llmc::runtime {

/// Owns all that `info` points to.
class SessionInfo {
public:
  SessionInfo() = default;
  SessionInfo(const SessionInfo &) = delete;

  /// Call once, with all slots of the plan in any order.
  void describe(const llmc_session_options &options,
                std::vector<SlotDescription> descriptions);
  /// Takes in the device's note. Returns whether the session's has changed.
  bool updateNote(const Device &device);

  const llmc_session_info &get() const { return info; }

private:
  void joinNotes();

  std::vector<SlotDescription> slots;
  std::vector<llmc_slot_info> slotInfos;
  std::string devices, targets;
  /// A caller may still hold an earlier one.
  std::list<std::string> notes;
  llmc_session_info info{};
};

} // namespace llmc::runtime
