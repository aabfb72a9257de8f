// Runs a program on one card, through either driver.

#include "runtime/devices/gpu/GpuDevice.h"

#include "runtime/core/Arithmetic.h"
#include "runtime/devices/gpu/Upload.h"

#include <algorithm>
#include <cstring>
#include <list>
#include <utility>

namespace llmc::runtime {
namespace {

class Allocation {
public:
  Allocation(const Driver &driver, uint64_t bytes)
      : size(MemoryPlan::roundUp(bytes)), driver(driver) {
    driver.check(driver.allocate(&address, size), "allocate GPU memory");
  }
  Allocation(const Allocation &) = delete;
  ~Allocation() { driver.free(address); }

  uint64_t fill(uint8_t value, StreamHandle stream) const {
    driver.check(driver.fill(address, value, size, stream), "fill memory");
    return address;
  }

  uint64_t address = 0;

private:
  uint64_t size;
  const Driver &driver;
};

} // namespace

struct GpuDevice::Holdings {
  Holdings(const Driver &driver, const Card &card,
           const schema::Program &program, Bytes image)
      : copiedIn(driver.makeEvent()), launcher(driver, card, program, image) {}

  std::list<Allocation> allocations;
  std::vector<Owned<void *>> pinned;
  std::optional<Upload> upload;
  Owned<EventHandle> copiedIn;
  /// A probe that keeps the card busy for a while, once one has been needed.
  std::optional<Launch> delay;
  std::array<uint64_t, 3> delayArguments{};
  Launcher launcher;
};

struct GpuDevice::Tenancy final : Watchdog::Remains {
  Tenancy(const Driver &driver, const Card &card)
      : driver(driver), context(driver.openContext(card)) {}
  ~Tenancy() override {
    // Without the card, the driver could only refuse each release.
    bool isCurrent = context->enter() == Result::Success;
    held.reset();
    if (isCurrent)
      context->leave();
  }

  /// Calls `wait` with the card's stream, if there is one to wait for.
  void drain(const auto &wait) noexcept {
    if (!held || context->enter() != Result::Success)
      return;
    wait(held->launcher.stream());
    context->leave();
  }
  void awaitEnd() override { drain(driver.synchronize); }

  const Driver &driver;
  std::unique_ptr<Context> context;
  std::unique_ptr<Holdings> held;
};

GpuDevice::GpuDevice(const Artifact &artifact, const schema::Program &program,
                     std::shared_ptr<const Driver> opened, const Card &card,
                     uint32_t threads)
    : Device(artifact, program), driver(std::move(opened)), card(card),
      tenancy(std::make_unique<Tenancy>(*driver, card)),
      context(tenancy->context.get()), threads(threads) {
  name = card.name;
  processors = card.multiprocessors;
}

GpuDevice::~GpuDevice() {
  GpuDevice::settle();
  if (driver->watchdog.hasGivenUp())
    driver->watchdog.keep(std::move(tenancy));
}

void GpuDevice::loadKernels(const schema::Image &image) {
  Bytes bytes = artifact.read(image.segment());
  if (bytes.empty() ||
      (image.kind() == schema::ImageKind::Ptx && bytes.back() != std::byte{0}))
    fail(LLMC_BAD_ARTIFACT, "the kernels in ", artifact.path(),
         " are incomplete; compile it again");

  ContextScope scope(*driver, *context);
  tenancy->held = std::make_unique<Holdings>(*driver, card, program, bytes);
  held = tenancy->held.get();
}

void GpuDevice::checkRoom(const Footprint &footprint) {
  auto [free, total] = driver->measureMemory(*context);
  auto [weights, cache, work] = footprint;
  uint64_t needed = footprint.total();
  if (needed > free)
    fail(LLMC_OUT_OF_MEMORY, "the model needs ", inMebibytes(needed),
         " of GPU memory (weights ", inMebibytes(weights), ", cache ",
         inMebibytes(cache), ", scratch ", inMebibytes(work), "), and ", name,
         " has ", free >> 20, " MiB free of ", total >> 20, "; ",
         weights + work > free ? "quantize the model further"
                               : "use a shorter context or fewer sequences",
         ", or close other programs that use the GPU");
}

std::byte *GpuDevice::makeMailbox(uint64_t bytes) {
  if (bytes == 0)
    return nullptr;
  ContextScope scope(*driver, *context);
  return static_cast<std::byte *>(
      held->pinned.emplace_back(driver->makePinned(bytes, /*isPortable=*/true))
          .get());
}

DeviceMemory GpuDevice::load(const MemoryPlan &plan, Host &host) {
  ContextScope scope(*driver, *context);
  StreamHandle stream = held->launcher.stream();
  auto allocate = [&](uint64_t bytes) -> const Allocation & {
    return held->allocations.emplace_back(*driver, bytes);
  };
  auto allocatePinned = [&](uint64_t bytes) {
    void *start = held->pinned.emplace_back(driver->makePinned(bytes)).get();
    return static_cast<std::byte *>(std::memset(start, 0, bytes));
  };
  memory = {.weights = allocate(plan.weights).address,
            .cache = allocate(plan.cache).fill(0, stream),
            .scratch = allocate(plan.scratch).address,
            .inputs = allocate(plan.inputs).fill(0, stream),
            .outputs = allocate(plan.outputs).address,
            .hostInputs = allocatePinned(plan.inputs),
            .hostOutputs = allocatePinned(plan.outputs)};
  held->delayArguments = {1, 1,
                          allocate(leastProbeBytes).fill(probeByte, stream)};
  ThreadPool pool(threads);
  held->upload.emplace(*driver, artifact, program.weights_segment())
      .run(stream, memory.weights, pool, host);
  held->upload.reset();
  return memory;
}

void GpuDevice::run(const Step &step) {
  ContextScope scope(*driver, *context);
  Launcher &launcher = held->launcher;
  for (CacheCopy copy : step.copies)
    driver->check(driver->copy(memory.cache + copy.to, memory.cache + copy.from,
                               copy.size, launcher.stream()),
                  "copy a cache page");
  for (Range range : step.inputs)
    if (range.size)
      driver->check(driver->upload(memory.inputs + range.offset,
                                   memory.hostInputs + range.offset, range.size,
                                   launcher.stream()),
                    "upload a step");
  runStretches(step);
  finish(step.outputs);

  if (!launcher.graphFailure.empty())
    note += concatenate(note.empty() ? "" : ". ",
                        "kernels are launched one by one, which is slower: ",
                        std::exchange(launcher.graphFailure, {}));
}

void GpuDevice::launch(const Step &step, size_t first, size_t count) {
  std::span<const Launch> stretch = step.launches.subspan(first, count);
  if (step.seconds.empty())
    held->launcher.enqueue(step.shape, first, stretch);
  else
    timeLaunches(stretch, step.seconds.subspan(first, count));
}

void GpuDevice::copyIn(const std::byte *from, Region to) {
  StreamHandle stream = held->launcher.stream();
  driver->check(driver->upload(to.address, from, to.size, stream),
                "upload a message");
  driver->check(driver->recordEvent(held->copiedIn.get(), stream),
                "record an event");
}

void GpuDevice::awaitCopyIn() {
  driver->check(driver->await(held->copiedIn.get()), "run a step");
}

void GpuDevice::copyOut(Region from, std::byte *to) {
  StreamHandle stream = held->launcher.stream();
  driver->check(driver->download(to, from.address, from.size, stream),
                "download a message");
  driver->check(driver->await(stream), "run a step");
}

void GpuDevice::settle() noexcept {
  tenancy->drain([&](StreamHandle stream) { driver->await(stream); });
}

void GpuDevice::download(Range outputs) {
  ContextScope scope(*driver, *context);
  finish(outputs);
}

void GpuDevice::finish(Range outputs) {
  StreamHandle stream = held->launcher.stream();
  if (outputs.size)
    driver->check(driver->download(memory.hostOutputs + outputs.offset,
                                   memory.outputs + outputs.offset,
                                   outputs.size, stream),
                  "download a step's results");
  driver->check(driver->await(stream), "run a step");
}

/// An idle card runs short kernels as fast as the host can launch them, and no
/// faster. So the host gets a head start on each batch.
void GpuDevice::timeLaunches(std::span<const Launch> launches,
                             std::span<double> seconds) {
  constexpr size_t batch = 128;
  constexpr double headStart = batch * 20e-6;
  Launcher &launcher = held->launcher;
  if (!held->delay && program.probes())
    for (const schema::Probe *probe : *program.probes()) {
      if (probe->resource() != schema::Resource::FloatOperations)
        continue;
      held->delay = {probe->kernel(), 1, held->delayArguments};
      uint64_t &turns = held->delayArguments[0];
      // The second of two runs is free of the time that loading a kernel takes.
      for (double taken = 0; taken < headStart && turns < INT32_MAX / 2;) {
        turns *= 2;
        launcher.time({&*held->delay, 1}, {&taken, 1}, &*held->delay);
      }
    }
  for (size_t first = 0; first < launches.size(); first += batch) {
    size_t count = std::min(batch, launches.size() - first);
    launcher.time(launches.subspan(first, count), seconds.subspan(first, count),
                  held->delay ? &*held->delay : nullptr);
  }
}

void GpuDevice::timeProbe(uint32_t kernel, uint32_t tasks, uint64_t turns,
                          uint64_t bytes, std::span<double> seconds) {
  ContextScope scope(*driver, *context);
  // After a failure it stays held, since the card may still be reading it.
  const Allocation &buffer = held->allocations.emplace_back(*driver, bytes);
  std::array<uint64_t, 3> arguments = {
      turns, tasks, buffer.fill(probeByte, held->launcher.stream())};
  std::vector launches(seconds.size(), Launch{kernel, tasks, arguments});
  held->launcher.time(launches, seconds);
  held->allocations.pop_back();
}

} // namespace llmc::runtime
