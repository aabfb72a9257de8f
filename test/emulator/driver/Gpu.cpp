// The rules that CUDA and HIP share.

#include "test/emulator/driver/Gpu.h"

#include "test/emulator/driver/Image.h"
#include "test/emulator/driver/Snapshot.h"

#include <cstring>
#include <fstream>
#include <utility>

namespace llmc::emulator {

static uint64_t sizeFor(unsigned index, const std::vector<uint64_t> &sizes,
                        uint64_t otherwise) {
  return sizes.empty() ? otherwise : sizes[sizes.size() == 1 ? 0 : index];
}

static void appendLine(const std::string &file, const std::string &line) {
  if (!file.empty())
    std::ofstream(file, std::ios::app) << line << '\n';
}

Gpu::Gpu(const Card &card, unsigned index, const Options &options)
    : card(card), memory(index,
                         sizeFor(index, options.memoryBytes,
                                 uint64_t{card.memoryGiB} << 30),
                         sizeFor(index, options.heldBytes, 0)),
      index(index), options(options), block(memory, options.seed) {}

void Gpu::log(const std::string &line) const {
  appendLine(options.logFile, line);
}

Result Gpu::allocate(uint64_t *address, size_t size) {
  if (size == 0)
    return Result::InvalidValue;
  *address = memory.allocate(size, options.isHollow);
  if (!*address)
    return Result::OutOfMemory;
  appendLine(options.allocationFile,
             fmt::format("allocate {} {}", index, size));
  return Result::Success;
}

Result Gpu::release(uint64_t address) {
  synchronizeAll();
  uint64_t size = memory.release(address);
  if (!size)
    stop("frees {:#x}, where no allocation starts", address);
  appendLine(options.allocationFile, fmt::format("free {} {}", index, size));
  return Result::Success;
}

Result Gpu::allocatePinned(void **pointer, size_t size) {
  std::vector<std::byte> bytes(size, poison);
  std::byte *start = bytes.data();
  pinned[start] = std::move(bytes);
  *pointer = start;
  return Result::Success;
}

Result Gpu::releasePinned(void *pointer) {
  synchronizeAll();
  if (!pinned.erase(static_cast<std::byte *>(pointer)))
    stop("frees {}, where no pinned allocation starts", pointer);
  return Result::Success;
}

std::byte *Gpu::deviceBytes(uint64_t address, size_t size) {
  std::byte *bytes = memory.find(address, size);
  if (!bytes)
    stop("a copy or fill: {}", memory.describe(address, size));
  return bytes;
}

void Gpu::checkHostBytes(const void *pointer, size_t size) const {
  const auto *first = static_cast<const std::byte *>(pointer);
  for (const auto &[start, bytes] : pinned) {
    const std::byte *end = start + bytes.size();
    if (start <= first && first < end && first + size > end)
      stop("a copy of {} bytes runs off a pinned allocation of {}", size,
           bytes.size());
  }
}

Result Gpu::upload(uint64_t to, const void *from, size_t size, Stream *stream) {
  checkHostBytes(from, size);
  return enqueueAccess(
      stream, [=, this] { std::memcpy(deviceBytes(to, size), from, size); });
}

Result Gpu::download(void *to, uint64_t from, size_t size, Stream *stream) {
  checkHostBytes(to, size);
  return enqueue(stream, [=, this] {
    log(fmt::format("download {}", size));
    if (options.isHollow)
      std::memset(to, 0, size);
    else
      std::memcpy(to, deviceBytes(from, size), size);
  });
}

Result Gpu::copy(uint64_t to, uint64_t from, size_t size, Stream *stream) {
  if (to < from + size && from < to + size)
    stop("a copy of {} bytes overlaps itself", size);
  return enqueueAccess(stream, [=, this] {
    std::memcpy(deviceBytes(to, size), deviceBytes(from, size), size);
  });
}

Result Gpu::fill(uint64_t address, uint8_t value, size_t size, Stream *stream) {
  return enqueueAccess(stream, [=, this] {
    std::memset(deviceBytes(address, size), value, size);
  });
}

Result Gpu::createStream(Stream **stream) {
  *stream = streams.create();
  return Result::Success;
}

Result Gpu::destroyStream(Stream *stream) {
  synchronize(stream);
  streams.destroy(stream);
  return Result::Success;
}

Result Gpu::enqueue(Stream *stream, std::function<void()> work) {
  std::optional<Work> &capture = streams.get(stream).capture;
  (capture ? *capture : stream->queue).push_back(std::move(work));
  stream->endsInLaunch = false;
  return Result::Success;
}

Result Gpu::enqueueAccess(Stream *stream, std::function<void()> work) {
  return options.isHollow ? Result::Success : enqueue(stream, std::move(work));
}

Result Gpu::synchronize(Stream *stream) {
  if (streams.get(stream).capture)
    stop("waits for a stream that is being captured");
  for (const auto &work : std::exchange(stream->queue, {}))
    work();
  return Result::Success;
}

void Gpu::synchronizeAll() {
  for (Stream &stream : streams.objects)
    synchronize(&stream);
}

Result Gpu::createEvent(Event **event) {
  *event = events.create();
  return Result::Success;
}

Result Gpu::destroyEvent(Event *event) {
  awaitEvent(event);
  events.destroy(event);
  return Result::Success;
}

Result Gpu::recordEvent(Event *event, Stream *stream) {
  if (streams.get(stream).capture)
    stop("events in a graph are not emulated");
  if (events.get(event).pending && event->stream != stream)
    stop("an event that waits in two streams is not emulated");
  event->stream = stream;
  ++event->pending;
  return enqueue(stream, [event] {
    --event->pending;
    event->time = std::chrono::steady_clock::now();
  });
}

Result Gpu::awaitEvent(Event *event) {
  for (events.get(event); event->pending; event->stream->queue.pop_front())
    event->stream->queue.front()();
  return Result::Success;
}

Result Gpu::getElapsedTime(float *milliseconds, Event *from, Event *to) {
  for (Event *event : {from, to})
    if (!events.get(event).stream || event->pending)
      stop("asks for the time of an event that has not happened");
  *milliseconds =
      std::chrono::duration<float, std::milli>(to->time - from->time).count();
  return Result::Success;
}

Result Gpu::loadModule(Module **module, const void *data) {
  Image image(data);
  if (Result result = image.check(card, options); result != Result::Success)
    return result;
  if (options.isHollow) {
    *module = modules.create();
    return Result::Success;
  }
  std::filesystem::path path = image.findFile(options.irDirectory);
  log("load " + path.filename().string());
  *module =
      modules.create(path.replace_extension(".ll"), !options.countFile.empty());
  return Result::Success;
}

Result Gpu::unloadModule(Module *module) {
  synchronizeAll();
  functions.objects.remove_if(
      [&](const Function &function) { return function.module == module; });
  modules.destroy(module);
  return Result::Success;
}

Result Gpu::getFunction(Function **function, Module *module, const char *name) {
  Kernel *kernel = modules.get(module).find(name);
  if (!kernel && !options.isHollow)
    return Result::NotFound;
  *function = functions.create(module, kernel, card.defaultSharedKiB * 1024);
  return Result::Success;
}

Result Gpu::allowSharedMemory(Function *function, unsigned bytes) {
  if (bytes > card.maxSharedKiB * 1024)
    return Result::InvalidValue;
  functions.get(function).maxSharedBytes = bytes;
  return Result::Success;
}

Result Gpu::launch(Function *function, Shape grid, Shape threads,
                   unsigned sharedBytes, Stream *stream, void **arguments) {
  auto [module, kernel, maxSharedBytes] = functions.get(function);
  if (options.isHollow)
    return Result::Success;
  if (grid.y != 1 || grid.z != 1 || threads.y != 1 || threads.z != 1)
    stop("kernel {}: only launches in one dimension are emulated",
         kernel->name);
  // NVIDIA limits the blocks of a grid, and AMD its threads.
  uint64_t maxBlocks = card.vendor == Vendor::Nvidia
                           ? INT32_MAX
                           : UINT32_MAX / std::max(threads.x, 1U);
  if (grid.x == 0 || grid.x > maxBlocks)
    stop("kernel {}: a grid cannot have {} blocks", kernel->name, grid.x);
  if (sharedBytes > maxSharedBytes)
    stop("kernel {}: launched with {} bytes of shared memory but allowed {}",
         kernel->name, sharedBytes, maxSharedBytes);
  Launch launch =
      module->prepare(*kernel, grid.x, threads.x, sharedBytes, arguments);
  enqueue(stream, [this, launch] { run(launch); });
  stream->endsInLaunch = true;
  return Result::Success;
}

void Gpu::run(const Launch &launch) {
  log(fmt::format("launch {} {} {} {}", launch.kernel, launch.blocks,
                  launch.threads, launch.sharedBytes));
  std::optional<Snapshot> snapshot;
  if (!options.snapshotDirectory.empty())
    snapshot.emplace(options.snapshotDirectory, launch, memory);
  block.run(launch, options.mostBlocks);
  if (snapshot)
    snapshot->finish();
  if (!options.countFile.empty())
    std::ofstream(options.countFile, std::ios::app)
        << block.counters.takeReport(
               launch, std::min(launch.blocks, options.mostBlocks))
        << '\n';
}

Result Gpu::allowOverlap(Stream *stream) {
  if (card.major < 9)
    stop("a launch cannot overlap another on {}", card.target);
  if (streams.get(stream).capture && options.nvidiaRelease().cuda < 123)
    stop("a graph cannot hold an overlapped launch before CUDA 12.3");
  if (!stream->endsInLaunch && !options.isHollow)
    stop("a launch can overlap only a kernel that comes just before it");
  return enqueue(stream, [this] { log("overlap"); });
}

Result Gpu::beginCapture(Stream *stream) {
  if (streams.get(stream).capture)
    stop("captures a stream that is being captured");
  stream->capture.emplace();
  stream->endsInLaunch = false;
  return Result::Success;
}

Result Gpu::endCapture(Stream *stream, Graph **graph) {
  if (!streams.get(stream).capture)
    stop("ends a capture that has not begun");
  *graph = graphs.create(*std::exchange(stream->capture, std::nullopt));
  return Result::Success;
}

Result Gpu::instantiateGraph(GraphInstance **instance, Graph *graph) {
  if (options.refusesGraphs)
    return Result::NotSupported;
  *instance = instances.create(graphs.get(graph).work);
  return Result::Success;
}

Result Gpu::launchGraph(GraphInstance *instance, Stream *stream) {
  enqueue(stream, [this] { log("graph"); });
  for (const auto &work : instances.get(instance).work)
    enqueue(stream, work);
  return Result::Success;
}

Result Gpu::destroyGraph(Graph *graph) {
  graphs.destroy(graph);
  return Result::Success;
}

Result Gpu::destroyGraphInstance(GraphInstance *instance) {
  instances.destroy(instance);
  return Result::Success;
}

} // namespace llmc::emulator
