// The emulated machine, as llmc-emulate describes it to the stand-in drivers.

#pragma once

#include "test/emulator/Cards.h"

#include <string>
#include <vector>

namespace llmc::emulator {

struct Options {
  std::vector<std::string> gpus;
  std::string irDirectory;
  std::string logFile, countFile, allocationFile, snapshotDirectory;
  unsigned nvidiaDriver = 580;
  unsigned hipMajor = 6, hipMinor = 2;
  /// One size for all cards, or one for each. With none, a card has its own
  /// memory and no other program holds any.
  std::vector<uint64_t> memoryBytes, heldBytes;
  /// Indices of `gpus`.
  std::vector<unsigned> integrated;
  /// Replaces each card's own, unless it is zero.
  unsigned processors = 0;
  unsigned seed = 0;
  bool refusesGraphs = false;
  /// The cards keep no bytes and run no kernels, and what is read is zero.
  bool isHollow = false;
  /// A launch runs no more than these, so its results may be wrong.
  unsigned mostBlocks = UINT32_MAX;

  void exportToEnvironment() const;
  static Options fromEnvironment();

  /// The indices in `gpus` of those that the vendor's driver shows, in order.
  std::vector<unsigned> findVisible(Vendor vendor) const;
  const Card &cardAt(unsigned index) const;
  NvidiaRelease nvidiaRelease() const;
};

} // namespace llmc::emulator
