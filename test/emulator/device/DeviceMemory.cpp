// Allocates device memory and explains bad addresses.

#include "test/emulator/device/DeviceMemory.h"

#include <fmt/format.h>

namespace llmc::emulator {

DeviceMemory::DeviceMemory(unsigned card, uint64_t capacity)
    : base(uint64_t{1} << 62 | uint64_t{card} << 56), capacity(capacity) {}

uint64_t DeviceMemory::allocate(uint64_t size) {
  if (size > freeBytes())
    return 0;
  used += size;
  uint64_t index = allocations.size();
  allocations.emplace_back(size, poison);
  return base + (index << offsetBits) + start;
}

bool DeviceMemory::release(uint64_t address) {
  if (offsetOf(address) != 0 || !find(address, 1))
    return false;
  std::vector<std::byte> bytes = std::move(allocations[indexOf(address)]);
  used -= bytes.size();
  return true;
}

std::string DeviceMemory::describe(uint64_t address, uint64_t size) const {
  uint64_t index = indexOf(address);
  if (index >= allocations.size())
    return fmt::format("{:#x} is not in this card's memory", address);
  if (allocations[index].empty())
    return fmt::format("allocation {} has been freed", index);
  return fmt::format("{} bytes at offset {} are outside allocation {}, which "
                     "has {} bytes",
                     size, static_cast<int64_t>(offsetOf(address)), index,
                     allocations[index].size());
}

} // namespace llmc::emulator
