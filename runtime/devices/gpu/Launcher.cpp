// Puts a program's kernels on a stream: as a graph, one by one, or timed.

#include "runtime/devices/gpu/Launcher.h"

namespace llmc::runtime {
namespace {

/// A stream that does not wait for the host program's default stream.
constexpr unsigned nonBlockingStream = 1;
/// Above this, kernels run long enough to hide their launches.
constexpr uint32_t maxGraphTokens = 64;
/// A graph takes some of the driver's memory, and a split model's step has
/// hundreds. Steps of one token, which gain most, are always recorded.
constexpr size_t maxGraphShapes = 128, maxGraphs = 1024;

} // namespace

Launcher::Launcher(const Driver &driver, const Card &card,
                   const schema::Program &program, Bytes image)
    : driver(driver), program(program), hasGraphs(driver.hasGraphs()),
      canOverlap(driver.canOverlap(card)),
      module(driver.own(driver.loadModule, driver.unloadModule,
                        "load the kernels", image.data())),
      ownedStream(driver.own(driver.createStream, driver.destroyStream,
                             "create a stream", nonBlockingStream)) {
  for (const schema::Kernel *kernel : *program.kernels()) {
    FunctionHandle &function = functions.emplace_back();
    driver.check(
        driver.getFunction(&function, module.get(), kernel->name()->c_str()),
        "find a kernel");
    driver.allowSharedMemory(function, kernel->local_bytes());
  }
}

void Launcher::enqueueOne(const Launch &launch, bool mayOverlap) {
  parameters.clear();
  for (const uint64_t &argument : launch.arguments)
    parameters.push_back(const_cast<uint64_t *>(&argument));
  const schema::Kernel &kernel = *program.kernels()->Get(launch.kernel);
  FunctionHandle function = functions[launch.kernel];
  Result result =
      mayOverlap && kernel.overlaps()
          ? driver.launchOverlapped(function, launch.tasks, kernel.threads(),
                                    kernel.local_bytes(), stream(),
                                    parameters.data())
          : driver.launch(function, launch.tasks, 1, 1, kernel.threads(), 1, 1,
                          kernel.local_bytes(), stream(), parameters.data(),
                          nullptr);
  if (result != Result::Success)
    driver.check(result,
                 concatenate("launch ", kernel.name()->c_str()).c_str());
}

void Launcher::enqueueAll(std::span<const Launch> launches) {
  // The first follows a copy, which a kernel has no way to wait for.
  for (const Launch &launch : launches)
    enqueueOne(launch, canOverlap && &launch != launches.data());
}

GraphHandle Launcher::findGraph(StepShape shape, size_t first,
                                std::span<const Launch> launches) {
  auto stretches = graphs.find(shape);
  if (stretches != graphs.end())
    if (auto found = stretches->second.find(first);
        found != stretches->second.end())
      return found->second.get();
  bool isFull = graphCount >= maxGraphs ||
                (stretches == graphs.end() && graphs.size() >= maxGraphShapes);
  if (!hasGraphs || shape.tokens > maxGraphTokens ||
      (isFull && shape.tokens > 1))
    return nullptr;
  try {
    auto graph = driver.record(stream(), [&] { enqueueAll(launches); });
    ++graphCount;
    return graphs[shape].emplace(first, std::move(graph)).first->second.get();
  } catch (const Error &error) {
    // Nothing has run. If a launch is at fault, it fails again on its own.
    hasGraphs = false;
    graphFailure = error.what();
    return nullptr;
  }
}

void Launcher::enqueue(StepShape shape, size_t first,
                       std::span<const Launch> launches) {
  if (GraphHandle graph = findGraph(shape, first, launches))
    driver.check(driver.launchGraph(graph, stream()), "launch a graph");
  else
    enqueueAll(launches);
}

void Launcher::time(std::span<const Launch> launches, std::span<double> seconds,
                    const Launch *delay) {
  while (events.size() <= launches.size())
    events.push_back(driver.makeEvent());
  auto mark = [&](size_t index) {
    driver.check(driver.recordEvent(events[index].get(), stream()),
                 "record an event");
  };
  if (delay)
    enqueueOne(*delay, /*mayOverlap=*/false);
  mark(0);
  for (size_t index = 0; index < launches.size(); ++index) {
    enqueueOne(launches[index], /*mayOverlap=*/false);
    mark(index + 1);
  }
  driver.check(driver.await(stream()), "run the kernels");
  for (size_t index = 0; index < launches.size(); ++index) {
    float milliseconds = 0;
    driver.check(driver.getElapsedTime(&milliseconds, events[index].get(),
                                       events[index + 1].get()),
                 "time a kernel");
    seconds[index] = milliseconds / 1e3;
  }
}

} // namespace llmc::runtime
