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

class CpuDevice final : public Device {
public:
  CpuDevice(const Artifact &artifact, const schema::Program &program,
            const schema::Image &image, uint32_t threads)
      : Device(artifact, program), pool(threads),
        code(Mapping::ofCode(artifact.read(image.segment()))) {
    name = concatenate("CPU, ", threads, threads == 1 ? " thread" : " threads");
    processors = threads;
    for (const schema::Kernel *kernel : *program.kernels()) {
      functions.push_back(
          reinterpret_cast<KernelFunction *>(code.data() + kernel->offset()));
      // Whole pages keep one thread's prefetcher out of the next one's memory.
      localBytes = std::max(localBytes, alignUp(kernel->local_bytes(), 4096));
    }
  }

  DeviceMemory load(const MemoryPlan &plan, Host &host) override {
    cache = Mapping::ofSparseZeros(
        plan.cache, "the cache (try a shorter context or fewer sequences)");
    scratch = Mapping::ofZeros(plan.scratch, "scratch (try smaller steps)");
    inputs = Mapping::ofZeros(plan.inputs, "the inputs of a step");
    outputs = Mapping::ofZeros(plan.outputs, "logits (try smaller steps)");
    locals = Mapping::ofZeros(localBytes * pool.size(), "the threads");
    host.begin(LLMC_LOADING, artifact.weightBytes(program));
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
    for (size_t index = 0; index < step.launches.size(); ++index) {
      if (step.seconds.empty())
        runLaunch(step.launches[index]);
      else
        step.seconds[index] = runTimed(step.launches[index]);
    }
  }

  void download(Range) override {}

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

  ThreadPool pool;
  Mapping code;
  std::vector<KernelFunction *> functions;
  LoadedSegment weights;
  Mapping cache, scratch, inputs, outputs, locals;
  uint64_t localBytes = 0;
};

} // namespace

std::unique_ptr<Device>
openCpuDevice(const Artifact &artifact,
              std::span<const schema::Program *const> programs,
              uint32_t threads) {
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

} // namespace llmc::runtime
