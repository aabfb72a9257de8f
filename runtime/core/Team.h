// The slots of one process, and the threads that take them through the steps.

#pragma once

#include "runtime/core/Exchange.h"
#include "runtime/core/Slot.h"

#include <deque>

namespace llmc::runtime {

/// Each slot has a thread, which runs every batch in order. Nothing but their
/// messages keeps the slots in step, so a pipeline's stages work on different
/// batches at once. The slot of a plan that has only one runs on the caller.
///
/// The first failure ends all work, and each later call throws it.
class Team {
public:
  /// `devices` are this rank's, for one plan. `options` have their defaults.
  Team(Devices devices, const llmc_session_options &options, Ranks ranks = {});
  ~Team();

  const schema::Plan &plan() const { return slots.front().plan; }
  std::vector<SlotDescription> describe() const;

  uint64_t countWeightBytes() const;
  /// Throws unless every device has room. Allocates nothing.
  void checkMemory() const;
  /// Call once, before any step.
  void load(Host &host);

  /// Waits for room in the queue. The caller fills the batch, and submits it.
  Batch &nextBatch();
  void submit();
  /// Waits for all that was submitted.
  void finish();

  /// Counts the exception that is being handled as a failure.
  void abandon() noexcept;
  bool hasFailed() const { return isStopped; }

  /// In order. They are the caller's, except between `submit` and `finish`.
  std::deque<Slot> slots;

private:
  /// Runs `action`, and names the slot in its error if the plan has several.
  void blaming(const Slot &slot, const auto &action) const;
  void runBatch(size_t index, uint64_t number) noexcept;
  void work(size_t index);
  void awaitBacklogBelow(uint64_t batches);
  void stop();

  Ranks ranks;
  bool isSplit;
  Exchange exchange;
  /// Batch number n lies at n modulo the size.
  std::deque<Batch> queue;
  std::atomic<uint64_t> submitted = 0;
  /// For each slot, how many batches it has run.
  std::vector<std::atomic<uint64_t>> done;
  Signal started, progressed;

  std::atomic<bool> isStopped = false;
  std::mutex failureMutex;
  /// Set before `isStopped`.
  std::exception_ptr failure;
  std::vector<std::thread> threads;
};

} // namespace llmc::runtime
