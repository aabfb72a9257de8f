// Values as they travel between rank 0 and the others.

#pragma once

#include "runtime/core/Error.h"
#include "runtime/core/Ranks.h"

#include <algorithm>
#include <ranges>

namespace llmc::runtime {

/// Holds plain values, and strings and vectors of them, as this host lays them
/// out. The reader gets what the writer put, in that order.
class Packet {
public:
  template <typename... Values>
  static Packet of(const Values &...values) {
    Packet packet;
    (packet.put(values), ...);
    return packet;
  }

  template <typename... Values>
  void get(Values &...values) {
    (getOne(values), ...);
  }

  void send(const Ranks &ranks, uint32_t to) const {
    uint64_t size = bytes.size();
    ranks.send(to, Ranks::orderChannel, std::as_bytes(std::span(&size, 1)));
    ranks.send(to, Ranks::orderChannel, bytes);
  }

  static Packet receive(const Ranks &ranks, uint32_t from) {
    uint64_t size = 0;
    ranks.receive(from, Ranks::orderChannel,
                  std::as_writable_bytes(std::span(&size, 1)));
    Packet packet;
    packet.bytes.resize(size);
    ranks.receive(from, Ranks::orderChannel, packet.bytes);
    return packet;
  }

private:
  template <typename Value>
  void put(const Value &value) {
    if constexpr (std::ranges::range<Value>) {
      put(uint64_t{value.size()});
      for (const auto &item : value)
        put(item);
    } else {
      static_assert(std::is_trivially_copyable_v<Value>);
      Bytes raw = std::as_bytes(std::span(&value, 1));
      bytes.insert(bytes.end(), raw.begin(), raw.end());
    }
  }

  template <typename Value>
  void getOne(Value &value) {
    if constexpr (std::ranges::range<Value>) {
      uint64_t count = 0;
      getOne(count);
      checkLeft(count);
      value.resize(count);
      for (auto &item : value)
        getOne(item);
    } else {
      checkLeft(sizeof value);
      std::copy_n(bytes.data() + position, sizeof value,
                  reinterpret_cast<std::byte *>(&value));
      position += sizeof value;
    }
  }

  void checkLeft(uint64_t size) const {
    if (size > bytes.size() - position)
      fail(LLMC_DEVICE_ERROR, "a message from another rank is cut short");
  }

  std::vector<std::byte> bytes;
  size_t position = 0;
};

} // namespace llmc::runtime
