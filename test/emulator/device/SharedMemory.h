// A block's shared memory, which finds the races on it.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace llmc::emulator {

struct Lane;

/// Each byte remembers who wrote and read it, and when. Between two barriers
/// the waves run one after another, so one clock tells what is ordered:
///
///     | earlier intervals | other waves  | this wave    | its other lanes |
///     |     ordered       |    racing    |   ordered    |     racing      |
///     0             intervalStart    waveStart         now
class SharedMemory {
public:
  /// The address of the first byte. It is not null, which LLVM would fold.
  static constexpr uint64_t base = 1024;

  /// Starts a block, with poison in every byte.
  void reset(size_t size);
  void passBarrier() { intervalStart = now + 1; }
  void startWave() { waveStart = tick(); }
  void passWaveBarrier() { tick(); }

  const std::byte *read(Lane &lane, uint64_t address, size_t size);
  void write(Lane &lane, uint64_t address, size_t size, const std::byte *data);

  /// Between these two calls, any access to the bytes is an error.
  void startCopy(Lane &lane, uint64_t address, size_t size);
  void finishCopy(Lane &lane, uint64_t address, size_t size,
                  const std::byte *data);

private:
  static constexpr uint32_t inFlight = (1 << 21) - 1;

  struct Access {
    uint32_t thread : 10;
    /// Other lanes did the same.
    uint32_t repeated : 1;
    /// 0 for never, or `inFlight`.
    uint32_t time : 21;
  };
  struct alignas(8) History {
    Access write, read;
  };

  uint32_t tick();
  size_t offsetOf(const Lane &lane, uint64_t address, size_t size) const;
  bool isOtherWaves(Access access) const {
    return access.time >= intervalStart && access.time < waveStart;
  }
  bool races(const Lane &lane, Access access) const;
  void checkWrite(const Lane &lane, size_t offset, History past) const;
  template <typename Step>
  void update(size_t offset, size_t size, Step step);
  [[noreturn]] void report(const Lane &lane, size_t offset,
                           std::string_view action, Access earlier,
                           std::string_view earlierAction) const;

  std::vector<std::byte> bytes;
  std::vector<History> histories;
  uint32_t intervalStart = 0, waveStart = 0, now = 0;
};

} // namespace llmc::emulator
