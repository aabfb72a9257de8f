// What only libcuda.so.1 has: contexts, graphs and the shared-memory opt-in.

#include "test/emulator/driver/Driver.h"

using namespace llmc::emulator;

namespace {

/// How often each card's primary context is retained.
std::map<int, unsigned> retainCounts;
thread_local std::vector<Gpu *> contextStack;

} // namespace

Gpu &llmc::emulator::currentGpu() {
  if (contextStack.empty())
    stop("no context is current on this thread");
  for (const std::unique_ptr<Gpu> &gpu : driver().gpus)
    if (gpu && gpu.get() == contextStack.back())
      return *gpu;
  stop("the current context has been released");
}

LLMC_EXPORT Result cuDriverGetVersion(unsigned *version) {
  unsigned cuda = driver().options.nvidiaRelease().cuda;
  *version = cuda / 10 * 1000 + cuda % 10 * 10;
  return Result::Success;
}

LLMC_EXPORT Result cuGetErrorName(Result result, const char **name) {
  const auto *row =
      std::ranges::find(resultNames, result, &ResultNames::result);
  *name = row == std::end(resultNames) ? nullptr : row->cuda;
  return *name ? Result::Success : Result::InvalidValue;
}

LLMC_EXPORT Result cuDevicePrimaryCtxRetain(Gpu **context, int device) {
  std::scoped_lock lock(driver().mutex);
  if (!driver().isInitialized)
    stop("cuInit has not succeeded");
  if (!driver().has(device))
    return Result::InvalidDevice;
  ++retainCounts[device];
  *context = &driver().open(device);
  return Result::Success;
}

LLMC_EXPORT Result cuDevicePrimaryCtxRelease_v2(int device) {
  std::scoped_lock lock(driver().mutex);
  if (retainCounts[device] == 0)
    stop("releases a context that is not retained");
  if (--retainCounts[device] == 0)
    driver().gpus[device].reset();
  return Result::Success;
}

LLMC_EXPORT Result cuCtxPushCurrent_v2(Gpu *context) {
  contextStack.push_back(context);
  return Result::Success;
}

LLMC_EXPORT Result cuCtxPopCurrent_v2(Gpu **context) {
  if (contextStack.empty())
    stop("pops a context that was not pushed");
  if (context)
    *context = contextStack.back();
  contextStack.pop_back();
  return Result::Success;
}

LLMC_EXPORT Result cuFuncSetAttribute(Function *function, int attribute,
                                      unsigned value) {
  constexpr int maxDynamicSharedBytes = 8;
  if (attribute != maxDynamicSharedBytes)
    stop("function attribute {} is not emulated", attribute);
  return onGpu(&Gpu::allowSharedMemory, function, value);
}

LLMC_EXPORT Result cuStreamBeginCapture_v2(Stream *stream, int /*mode*/) {
  return onGpu(&Gpu::beginCapture, stream);
}

LLMC_EXPORT Result cuStreamEndCapture(Stream *stream, Graph **graph) {
  return onGpu(&Gpu::endCapture, stream, graph);
}

LLMC_EXPORT Result cuGraphInstantiateWithFlags(GraphInstance **instance,
                                               Graph *graph,
                                               uint64_t /*flags*/) {
  return onGpu(&Gpu::instantiateGraph, instance, graph);
}

LLMC_EXPORT Result cuGraphLaunch(GraphInstance *instance, Stream *stream) {
  return onGpu(&Gpu::launchGraph, instance, stream);
}

LLMC_EXPORT Result cuGraphDestroy(Graph *graph) {
  return onGpu(&Gpu::destroyGraph, graph);
}

LLMC_EXPORT Result cuGraphExecDestroy(GraphInstance *instance) {
  return onGpu(&Gpu::destroyGraphInstance, instance);
}
