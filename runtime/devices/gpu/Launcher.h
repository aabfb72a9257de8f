// Puts a program's kernels on a stream: as a graph, one by one, or timed.

#pragma once

#include "runtime/core/Mapping.h"
#include "runtime/core/Schedule.h"
#include "runtime/devices/gpu/Driver.h"

#include <map>

namespace llmc::runtime {

/// The card is current whenever this is made, used or destroyed, and idle when
/// it is destroyed.
class Launcher {
public:
  Launcher(const Driver &driver, const Card &card,
           const schema::Program &program, Bytes image);

  StreamHandle stream() const { return ownedStream.get(); }

  /// The stretch of a step that starts at its launch number `first`. It is the
  /// same whenever `shape` is.
  void enqueue(StepShape shape, size_t first, std::span<const Launch> launches);
  /// Runs each launch on its own, and waits for them all. A `delay` runs first,
  /// untimed.
  void time(std::span<const Launch> launches, std::span<double> seconds,
            const Launch *delay = nullptr);

  /// What the driver said when it refused a graph. None is recorded after that.
  std::string graphFailure;

private:
  void enqueueOne(const Launch &launch, bool mayOverlap);
  void enqueueAll(std::span<const Launch> launches);
  /// Null where plain launches should run.
  GraphHandle findGraph(StepShape shape, size_t first,
                        std::span<const Launch> launches);

  const Driver &driver;
  const schema::Program &program;
  bool hasGraphs;
  bool canOverlap;
  Owned<ModuleHandle> module;
  std::vector<FunctionHandle> functions;
  Owned<StreamHandle> ownedStream;
  /// By shape, and then by first launch.
  std::map<StepShape, std::map<size_t, Owned<GraphHandle>>> graphs;
  size_t graphCount = 0;
  std::vector<Owned<EventHandle>> events;
  std::vector<void *> parameters;
};

} // namespace llmc::runtime
