// Runs x86 kernels on a pool of threads.

#include "runtime/devices/cpu/CpuDevice.h"

#include "runtime/core/Arithmetic.h"
#include "runtime/devices/cpu/CpuFeatures.h"

#include <xmmintrin.h>

#include <algorithm>
#include <cstring>

namespace llmc::runtime {
namespace {

/// Kernels take System V's convention on Windows too.
using KernelFunction = __attribute__((sysv_abi)) void(const uint64_t *arguments,
                                                      void *local,
                                                      uint64_t task);

/// Holds the floating-point mode of kernels for a scope: round to nearest, no
/// traps, and denormals, which are very slow, read and written as zero.
class KernelFloatMode {
public:
  KernelFloatMode() { _mm_setcsr(_MM_MASK_MASK | flushToZero | readAsZero); }
  ~KernelFloatMode() { _mm_setcsr(former); }

private:
  static constexpr unsigned flushToZero = 0x8000;
  static constexpr unsigned readAsZero = 0x0040;
  unsigned former = _mm_getcsr();
};

uint64_t addressOf(const std::byte *pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

std::byte *pointerTo(Region region) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it came from `addressOf`.
  return reinterpret_cast<std::byte *>(region.address);
}

struct SharedThreads {
  explicit SharedThreads(uint32_t count) : pool(count) {}

  ThreadPool pool;
  /// Held for a stretch of launches.
  std::mutex turn;
};

class CpuDevice final : public Device {
public:
  CpuDevice(const Artifact &artifact, const schema::Program &program,
            const schema::Image &image, std::shared_ptr<SharedThreads> shared)
      : Device(artifact, program), threads(std::move(shared)),
        pool(threads->pool),
        code(Mapping::ofCode(artifact.read(image.segment()))) {
    processors = pool.size();
    place = "cpu";
    name = concatenate("CPU, ", processors,
                       processors == 1 ? " thread" : " threads");
    for (const schema::Kernel *kernel : *program.kernels()) {
      functions.push_back(
          reinterpret_cast<KernelFunction *>(code.data() + kernel->offset()));
      // Whole pages keep one thread's prefetcher out of the next one's memory.
      localBytes = std::max(localBytes, alignUp(kernel->local_bytes(), 4096));
    }
  }

  /// The weights are mapped from the file, and the cache is taken as it fills.
  void checkRoom(const Footprint &) override {}

  std::byte *makeMailbox(uint64_t bytes) override {
    return mailboxes.emplace_back(Mapping::ofZeros(bytes, "messages")).data();
  }

  DeviceMemory load(const MemoryPlan &plan, Host &host) override {
    cache = Mapping::ofSparseZeros(
        plan.cache, "the cache (try a shorter context or fewer sequences)");
    scratch = Mapping::ofZeros(plan.scratch, "scratch (try smaller steps)");
    inputs = Mapping::ofZeros(plan.inputs, "the inputs of a step");
    outputs = Mapping::ofZeros(plan.outputs, "logits (try smaller steps)");
    locals = Mapping::ofZeros(localBytes * pool.size(), "the threads");
    weights = artifact.load(program.weights_segment(), pool, host);
    return {.weights = addressOf(weights.bytes.data()),
            .cache = addressOf(cache.data()),
            .scratch = addressOf(scratch.data()),
            .inputs = addressOf(inputs.data()),
            .outputs = addressOf(outputs.data()),
            .hostInputs = inputs.data(),
            .hostOutputs = outputs.data()};
  }

  void run(const Step &step) override {
    artifact.checkUnchanged();
    for (CacheCopy copy : step.copies)
      std::memcpy(cache.data() + copy.to, cache.data() + copy.from, copy.size);
    runStretches(step);
  }

  void download(Range) override {}
  void settle() noexcept override {}

  void timeProbe(uint32_t kernel, uint32_t tasks, uint64_t turns,
                 uint64_t bytes, std::span<double> seconds) override {
    Mapping buffer = Mapping::ofZeros(bytes, "measuring the memory's speed");
    std::memset(buffer.data(), probeByte, bytes);
    std::array<uint64_t, 3> arguments = {turns, tasks,
                                         addressOf(buffer.data())};
    for (double &taken : seconds)
      taken = runTimed({kernel, tasks, arguments});
  }

private:
  void launch(const Step &step, size_t first, size_t count) override {
    std::scoped_lock lock(threads->turn);
    for (size_t index = first; index < first + count; ++index) {
      if (step.seconds.empty())
        runLaunch(step.launches[index]);
      else
        step.seconds[index] = runTimed(step.launches[index]);
    }
  }

  void copyIn(const std::byte *from, Region to) override {
    std::memcpy(pointerTo(to), from, to.size);
  }
  void awaitCopyIn() override {}
  void copyOut(Region from, std::byte *to) override {
    std::memcpy(to, pointerTo(from), from.size);
  }

  void runLaunch(const Launch &launch) {
    // Captures by value, so that a worker misses on one cache line, not four.
    pool.run(launch.tasks,
             [function = functions[launch.kernel],
              arguments = launch.arguments.data(), local = locals.data(),
              stride = localBytes](uint32_t task, uint32_t thread) {
               KernelFloatMode mode;
               function(arguments, local + thread * stride, task);
             });
  }

  double runTimed(const Launch &launch) {
    auto start = std::chrono::steady_clock::now();
    runLaunch(launch);
    return secondsSince(start);
  }

  std::shared_ptr<SharedThreads> threads;
  ThreadPool &pool;
  Mapping code;
  std::vector<KernelFunction *> functions;
  LoadedSegment weights;
  Mapping cache, scratch, inputs, outputs, locals;
  std::vector<Mapping> mailboxes;
  uint64_t localBytes = 0;
};

std::unique_ptr<Device>
openCpuDevice(const Artifact &artifact,
              std::span<const schema::Program *const> programs,
              const std::shared_ptr<SharedThreads> &threads) {
  const schema::Program *best = nullptr;
  const schema::Image *bestImage = nullptr;
  for (const schema::Program *program : programs)
    for (const schema::Image *image : *program->images())
      if (image->kind() == schema::ImageKind::X86 &&
          cpuHasLevel(program->architecture()) &&
          (!best || program->architecture() > best->architecture())) {
        best = program;
        bestImage = image;
      }
  if (!best)
    fail(LLMC_NO_DEVICE, "this CPU lacks the instructions of target ",
         programs.front()->target()->c_str(), cpuHasLevel(3) ? "" : ": ",
         listCpuFeatures(/*present=*/false, ", "),
         "; compile the model with --target cpu");
  return std::make_unique<CpuDevice>(artifact, *best, *bestImage, threads);
}

} // namespace

Devices openCpuDevices(const Artifact &artifact,
                       std::span<const Vacancy> vacancies, uint32_t threads) {
  Devices devices;
  if (vacancies.empty())
    return devices;
  auto shared = std::make_shared<SharedThreads>(threads);
  for (const Vacancy &vacancy : vacancies)
    devices.push_back(openCpuDevice(artifact, vacancy.programs, shared));
  return devices;
}

} // namespace llmc::runtime
