// The calls that CUDA and HIP have in common, compiled once for each.

#include "test/emulator/driver/Driver.h"

using namespace llmc::emulator;

#ifdef LLMC_EMULATE_HIP
#define LLMC_CALL(cuda, hip) LLMC_EXPORT Result hip
constexpr Vendor vendor = Vendor::Amd;
enum Attribute { Major = 23, Minor = 61, Processors = 63, Integrated = 16 };
#else
#define LLMC_CALL(cuda, hip) LLMC_EXPORT Result cuda
constexpr Vendor vendor = Vendor::Nvidia;
enum Attribute { Major = 75, Minor = 76, Processors = 16, Integrated = 18 };
#endif

/// Never destroyed, since a program may call it from its own destructors.
Driver &llmc::emulator::driver() {
  static auto *instance = new Driver(vendor);
  return *instance;
}

/// No driver has this. A program that only wants counts may call it between
/// steps, to run some blocks of each launch or none.
LLMC_EXPORT void llmcEmulatorLimitBlocks(unsigned most) {
  std::scoped_lock lock(driver().mutex);
  driver().options.mostBlocks = most;
}

LLMC_CALL(cuInit, hipInit)(unsigned flags) {
  if (flags != 0)
    return Result::InvalidValue;
  std::scoped_lock lock(driver().mutex);
  driver().isInitialized = !driver().cards.empty();
  return driver().isInitialized ? Result::Success : Result::NoDevice;
}

LLMC_CALL(cuDeviceGetCount, hipGetDeviceCount)(int *count) {
  *count = static_cast<int>(driver().cards.size());
  return *count ? Result::Success : Result::NoDevice;
}

LLMC_CALL(cuDeviceGet, hipDeviceGet)(int *device, int index) {
  *device = index;
  return driver().has(index) ? Result::Success : Result::InvalidDevice;
}

LLMC_CALL(cuDeviceGetName, hipDeviceGetName)(char *name, int size, int device) {
  if (!driver().has(device))
    return Result::InvalidDevice;
  *fmt::format_to_n(name, size - 1, "Emulated {}",
                    driver().cards[device].product)
       .out = 0;
  return Result::Success;
}

LLMC_CALL(cuDeviceGetAttribute, hipDeviceGetAttribute)
(unsigned *value, int attribute, int device) {
  if (!driver().has(device))
    return Result::InvalidDevice;
  if (attribute == Major)
    *value = driver().cards[device].major;
  else if (attribute == Minor)
    *value = driver().cards[device].minor;
  else if (attribute == Processors)
    *value = driver().processorsOf(device);
  else if (attribute == Integrated)
    *value = std::ranges::count(driver().options.integrated,
                                driver().indices[device]) != 0;
  else
    stop("device attribute {} is not emulated", attribute);
  return Result::Success;
}

LLMC_CALL(cuMemGetInfo_v2, hipMemGetInfo)(size_t *free, size_t *total) {
  std::scoped_lock lock(driver().mutex);
  *free = currentGpu().memory.freeBytes();
  *total = currentGpu().memory.totalBytes();
  return Result::Success;
}

LLMC_CALL(cuMemAlloc_v2, hipMalloc)(uint64_t *address, size_t size) {
  return onGpu(&Gpu::allocate, address, size);
}

LLMC_CALL(cuMemFree_v2, hipFree)(uint64_t address) {
  return onGpu(&Gpu::release, address);
}

LLMC_CALL(cuMemHostAlloc, hipHostMalloc)
(void **pointer, size_t size, unsigned /*flags*/) {
  return onGpu(&Gpu::allocatePinned, pointer, size);
}

LLMC_CALL(cuMemFreeHost, hipHostFree)(void *pointer) {
  return onGpu(&Gpu::releasePinned, pointer);
}

LLMC_CALL(cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync)
(uint64_t to, const void *from, size_t size, Stream *stream) {
  return onGpu(&Gpu::upload, to, from, size, stream);
}

LLMC_CALL(cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync)
(void *to, uint64_t from, size_t size, Stream *stream) {
  return onGpu(&Gpu::download, to, from, size, stream);
}

LLMC_CALL(cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync)
(uint64_t to, uint64_t from, size_t size, Stream *stream) {
  return onGpu(&Gpu::copy, to, from, size, stream);
}

LLMC_CALL(cuMemsetD8Async, hipMemsetD8Async)
(uint64_t address, uint8_t value, size_t size, Stream *stream) {
  return onGpu(&Gpu::fill, address, value, size, stream);
}

LLMC_CALL(cuStreamCreate, hipStreamCreateWithFlags)
(Stream **stream, unsigned /*flags*/) {
  return onGpu(&Gpu::createStream, stream);
}

LLMC_CALL(cuStreamDestroy_v2, hipStreamDestroy)(Stream *stream) {
  return onGpu(&Gpu::destroyStream, stream);
}

LLMC_CALL(cuStreamSynchronize, hipStreamSynchronize)(Stream *stream) {
  return onGpu(&Gpu::synchronize, stream);
}

/// Work runs when it is waited for, so a poll finds it done.
LLMC_CALL(cuStreamQuery, hipStreamQuery)(Stream *stream) {
  return onGpu(&Gpu::synchronize, stream);
}

LLMC_CALL(cuModuleLoadData, hipModuleLoadData)
(Module **module, const void *image) {
  return onGpu(&Gpu::loadModule, module, image);
}

LLMC_CALL(cuModuleUnload, hipModuleUnload)(Module *module) {
  return onGpu(&Gpu::unloadModule, module);
}

LLMC_CALL(cuModuleGetFunction, hipModuleGetFunction)
(Function **function, Module *module, const char *name) {
  return onGpu(&Gpu::getFunction, function, module, name);
}

LLMC_CALL(cuLaunchKernel, hipModuleLaunchKernel)
(Function *function, unsigned gridX, unsigned gridY, unsigned gridZ,
 unsigned blockX, unsigned blockY, unsigned blockZ, unsigned sharedBytes,
 Stream *stream, void **arguments, void **extra) {
  if (extra)
    stop("a launch's `extra` is not emulated");
  return onGpu(&Gpu::launch, function, Shape{gridX, gridY, gridZ},
               Shape{blockX, blockY, blockZ}, sharedBytes, stream, arguments);
}

LLMC_CALL(cuEventCreate, hipEventCreateWithFlags)
(Event **event, unsigned flags) {
  if (flags != 0)
    stop("an event's flags are not emulated");
  return onGpu(&Gpu::createEvent, event);
}

LLMC_CALL(cuEventDestroy_v2, hipEventDestroy)(Event *event) {
  return onGpu(&Gpu::destroyEvent, event);
}

LLMC_CALL(cuEventRecord, hipEventRecord)(Event *event, Stream *stream) {
  return onGpu(&Gpu::recordEvent, event, stream);
}

LLMC_CALL(cuEventQuery, hipEventQuery)(Event *event) {
  return onGpu(&Gpu::awaitEvent, event);
}

LLMC_CALL(cuEventElapsedTime, hipEventElapsedTime)
(float *milliseconds, Event *from, Event *to) {
  return onGpu(&Gpu::getElapsedTime, milliseconds, from, to);
}

LLMC_CALL(cuStreamBeginCapture_v2, hipStreamBeginCapture)
(Stream *stream, int /*mode*/) { return onGpu(&Gpu::beginCapture, stream); }

LLMC_CALL(cuStreamEndCapture, hipStreamEndCapture)
(Stream *stream, Graph **graph) {
  return onGpu(&Gpu::endCapture, stream, graph);
}

LLMC_CALL(cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags)
(GraphInstance **instance, Graph *graph, uint64_t /*flags*/) {
  return onGpu(&Gpu::instantiateGraph, instance, graph);
}

LLMC_CALL(cuGraphLaunch, hipGraphLaunch)
(GraphInstance *instance, Stream *stream) {
  return onGpu(&Gpu::launchGraph, instance, stream);
}

LLMC_CALL(cuGraphDestroy, hipGraphDestroy)
(Graph *graph) { return onGpu(&Gpu::destroyGraph, graph); }

LLMC_CALL(cuGraphExecDestroy, hipGraphExecDestroy)
(GraphInstance *instance) {
  return onGpu(&Gpu::destroyGraphInstance, instance);
}
