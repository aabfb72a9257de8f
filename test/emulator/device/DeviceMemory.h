// A card's memory, behind addresses that the host cannot follow.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace llmc::emulator {

/// Fills memory that nothing has written: NaN in every float type, and -1.
constexpr std::byte poison{0xff};

/// An address is `tag | card << 56 | allocation << 40 | offset`. The tag makes
/// it non-canonical, so host code faults on it, and a bounds check needs no
/// search. Addresses are never reused.
class DeviceMemory {
public:
  /// Other programs hold `held` bytes of the capacity.
  DeviceMemory(unsigned card, uint64_t capacity, uint64_t held = 0);

  /// Returns 0 when the card is full. A hollow allocation is only counted.
  uint64_t allocate(uint64_t size, bool isHollow = false);
  /// Returns its size, or 0 if no live allocation started at the address.
  uint64_t release(uint64_t address);

  /// Where the bytes are kept, or null unless one allocation holds them all.
  std::byte *find(uint64_t address, uint64_t size) {
    uint64_t index = indexOf(address), offset = offsetOf(address);
    if (index >= allocations.size())
      return nullptr;
    std::vector<std::byte> &bytes = allocations[index];
    if (offset > bytes.size() || size > bytes.size() - offset)
      return nullptr;
    return bytes.data() + offset;
  }

  struct Place {
    uint64_t allocation, offset;
  };
  /// Nothing for a number that is no address on this card.
  std::optional<Place> locate(uint64_t address) const {
    if (indexOf(address) >= allocations.size())
      return std::nullopt;
    return Place{indexOf(address), offsetOf(address)};
  }
  std::span<const std::byte> bytesOf(uint64_t allocation) const {
    return allocations[allocation];
  }

  /// Says why `find` failed.
  std::string describe(uint64_t address, uint64_t size) const;

  uint64_t totalBytes() const { return capacity; }
  uint64_t freeBytes() const { return capacity - used; }

private:
  static constexpr unsigned offsetBits = 40;
  /// Leaves room to recognize an underrun, and aligns an allocation to the 256
  /// bytes that drivers promise but no further.
  static constexpr uint64_t start = (uint64_t{1} << 32) + 256;

  uint64_t indexOf(uint64_t address) const {
    return (address - base) >> offsetBits;
  }
  static uint64_t offsetOf(uint64_t address) {
    return address % (uint64_t{1} << offsetBits) - start;
  }

  uint64_t base, capacity, used;
  /// Empty once freed.
  std::vector<std::vector<std::byte>> allocations;
  std::vector<uint64_t> sizes;
};

} // namespace llmc::emulator
