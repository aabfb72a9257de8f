// The state of a stand-in library, which each vendor's file completes.

#pragma once

#include "test/emulator/driver/Gpu.h"

#include <mutex>

#define LLMC_EXPORT extern "C" [[gnu::visibility("default")]]

namespace llmc::emulator {

struct Driver {
  explicit Driver(Vendor vendor)
      : options(Options::fromEnvironment()),
        indices(options.findVisible(vendor)), gpus(indices.size()) {
    for (unsigned index : indices)
      cards.push_back(options.cardAt(index));
  }

  bool has(int device) const {
    return static_cast<size_t>(device) < cards.size();
  }
  unsigned processorsOf(int device) const {
    return options.processors ? options.processors : cards[device].processors;
  }
  Gpu &open(int device) {
    if (!gpus[device])
      gpus[device] =
          std::make_unique<Gpu>(cards[device], indices[device], options);
    return *gpus[device];
  }

  Options options;
  /// Where each visible card stands in `options.gpus`.
  const std::vector<unsigned> indices;
  std::vector<Card> cards;
  /// Null while a card has no context.
  std::vector<std::unique_ptr<Gpu>> gpus;
  bool isInitialized = false;
  std::mutex mutex;
};

Driver &driver();
/// The calling thread's. The caller holds the driver's mutex.
Gpu &currentGpu();

/// Calls a method of the current card, one thread at a time.
template <typename... Parameters, typename... Args>
Result onGpu(Result (Gpu::*method)(Parameters...), Args... args) {
  std::scoped_lock lock(driver().mutex);
  return (currentGpu().*method)(args...);
}

} // namespace llmc::emulator
