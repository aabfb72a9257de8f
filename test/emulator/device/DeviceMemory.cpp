// Allocates device memory and explains bad addresses.

#include "test/emulator/device/DeviceMemory.h"

#include <fmt/format.h>
#include <utility>

namespace llmc::emulator {

DeviceMemory::DeviceMemory(unsigned card, uint64_t capacity, uint64_t held)
    : base(uint64_t{1} << 62 | uint64_t{card} << 56), capacity(capacity),
      used(std::min(held, capacity)) {}

uint64_t DeviceMemory::allocate(uint64_t size, bool isHollow) {
  if (size > freeBytes())
    return 0;
  used += size;
  uint64_t index = allocations.size();
  allocations.emplace_back(isHollow ? 0 : size, poison);
  sizes.push_back(size);
  return base + (index << offsetBits) + start;
}

uint64_t DeviceMemory::release(uint64_t address) {
  uint64_t index = indexOf(address);
  if (offsetOf(address) != 0 || index >= allocations.size())
    return 0;
  allocations[index] = std::vector<std::byte>();
  used -= sizes[index];
  return std::exchange(sizes[index], 0);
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
