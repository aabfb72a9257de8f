// Gives up on cards that hang, and keeps what they hold until they answer.

#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>

namespace llmc::runtime {

/// Freeing a card's memory waits for its work, with no deadline. So what a hung
/// card holds is freed on a thread of its own.
class Watchdog {
public:
  /// Frees a card's holdings as it is destroyed.
  struct Remains {
    virtual ~Remains() = default;
    /// Returns when the card's work has ended, which may be never.
    virtual void awaitEnd() = 0;

    std::unique_ptr<Remains> next;
  };

  /// Call between the polls of a wait. Returns false once any has timed out.
  bool pause(std::chrono::steady_clock::duration waited);
  bool hasGivenUp() const { return isHung; }

  void keep(std::unique_ptr<Remains> remains) noexcept;
  /// Calls `finish`, which may destroy this, once all that was kept is freed.
  void retire(std::function<void()> finish) noexcept;

  std::chrono::milliseconds timeout{};

private:
  std::atomic<bool> isHung = false;
  std::unique_ptr<Remains> kept;
};

} // namespace llmc::runtime
