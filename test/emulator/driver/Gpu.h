// One card's context: its memory, modules, streams, events and graphs.

#pragma once

#include "test/emulator/Options.h"
#include "test/emulator/driver/Result.h"
#include "test/emulator/jit/Module.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <functional>
#include <list>
#include <optional>

namespace llmc::emulator {

using Work = std::deque<std::function<void()>>;

/// Does nothing until it is synchronized, which is as late as a card may be.
struct Stream {
  Work queue;
  std::optional<Work> capture;
  /// Whether the last thing that was queued or captured is a kernel.
  bool endsInLaunch = false;
};

struct Event {
  /// Of the last record.
  Stream *stream = nullptr;
  /// The records that their streams have not reached.
  unsigned pending = 0;
  std::chrono::steady_clock::time_point time;
};

struct Function {
  Module *module;
  Kernel *kernel;
  unsigned maxSharedBytes;
};

// A graph cannot be launched until it is instantiated.
struct Graph {
  Work work;
};
struct GraphInstance {
  Work work;
};

/// Owns the objects behind one kind of handle.
template <typename T>
class Handles {
public:
  explicit Handles(const char *kind) : kind(kind) {}

  template <typename... Args>
  T *create(Args &&...args) {
    return &objects.emplace_back(std::forward<Args>(args)...);
  }
  T &get(T *handle) { return *find(handle); }
  void destroy(T *handle) { objects.erase(find(handle)); }

  std::list<T> objects;

private:
  auto find(T *handle) {
    auto found = std::ranges::find(objects, handle, [](T &o) { return &o; });
    if (found == objects.end())
      stop("{} is no {} of the current context", fmt::ptr(handle), kind);
    return found;
  }

  const char *kind;
};

struct Shape {
  unsigned x, y = 1, z = 1;
};

/// Each method is the driver call of a like name.
class Gpu {
public:
  /// `index` is its place in `options.gpus`.
  Gpu(const Card &card, unsigned index, const Options &options);

  Result allocate(uint64_t *address, size_t size);
  Result release(uint64_t address);
  Result allocatePinned(void **pointer, size_t size);
  Result releasePinned(void *pointer);

  Result upload(uint64_t to, const void *from, size_t size, Stream *stream);
  Result download(void *to, uint64_t from, size_t size, Stream *stream);
  Result copy(uint64_t to, uint64_t from, size_t size, Stream *stream);
  Result fill(uint64_t address, uint8_t value, size_t size, Stream *stream);

  Result createStream(Stream **stream);
  Result destroyStream(Stream *stream);
  Result synchronize(Stream *stream);

  Result createEvent(Event **event);
  Result destroyEvent(Event *event);
  Result recordEvent(Event *event, Stream *stream);
  /// Does the stream's work up to the event, and no more.
  Result awaitEvent(Event *event);
  Result getElapsedTime(float *milliseconds, Event *from, Event *to);

  Result loadModule(Module **module, const void *data);
  Result unloadModule(Module *module);
  Result getFunction(Function **function, Module *module, const char *name);
  Result allowSharedMemory(Function *function, unsigned bytes);
  Result launch(Function *function, Shape grid, Shape threads,
                unsigned sharedBytes, Stream *stream, void **arguments);

  /// The next launch may start before the one before it has ended. It does not.
  Result allowOverlap(Stream *stream);

  Result beginCapture(Stream *stream);
  Result endCapture(Stream *stream, Graph **graph);
  Result instantiateGraph(GraphInstance **instance, Graph *graph);
  Result launchGraph(GraphInstance *instance, Stream *stream);
  Result destroyGraph(Graph *graph);
  Result destroyGraphInstance(GraphInstance *instance);

  const Card card;
  DeviceMemory memory;

private:
  Result enqueue(Stream *stream, std::function<void()> work);
  /// For work on the card's memory, which a hollow card leaves out.
  Result enqueueAccess(Stream *stream, std::function<void()> work);
  void run(const Launch &launch);
  void synchronizeAll();
  std::byte *deviceBytes(uint64_t address, size_t size);
  void checkHostBytes(const void *pointer, size_t size) const;
  void log(const std::string &line) const;

  unsigned index;
  const Options &options;
  Block block;
  std::map<const std::byte *, std::vector<std::byte>> pinned;
  Handles<Module> modules{"module"};
  Handles<Function> functions{"function"};
  Handles<Stream> streams{"stream"};
  Handles<Event> events{"event"};
  Handles<Graph> graphs{"graph"};
  Handles<GraphInstance> instances{"instantiated graph"};
};

} // namespace llmc::emulator
