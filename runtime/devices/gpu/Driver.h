// What CUDA's driver and HIP's runtime have in common, opened at run time.

#pragma once

#include "runtime/core/Error.h"
#include "runtime/devices/gpu/Watchdog.h"
#include "runtime/schema/artifact_generated.h"

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace llmc::runtime {

/// There is no GPU here for these kernels, as opposed to one that is broken.
/// Only this lets the choice of a device go on to the next.
struct NoGpu : Error {
  explicit NoGpu(const std::string &reason) : Error(LLMC_NO_DEVICE, reason) {}
};

/// A `CUresult` or `hipError_t`. The values that we name are the same in both.
enum class Result : int {
  Success = 0,
  OutOfMemory = 2,
  StubLibrary = 34,
  NoDevice = 100,
  InvalidDevice = 101,
  /// From a poll. After a wait, it means that the time ran out.
  NotReady = 600,
  NotSupported = 801,
};

// The drivers' opaque handles.
using ContextHandle = struct OpaqueContext *;
using StreamHandle = struct OpaqueStream *;
using ModuleHandle = struct OpaqueModule *;
using FunctionHandle = struct OpaqueFunction *;
using EventHandle = struct OpaqueEvent *;
/// A graph as it is recorded, and as it can be launched.
using CaptureHandle = struct OpaqueCapture *;
using GraphHandle = struct OpaqueGraph *;

/// Must be destroyed while its card is current.
template <typename Handle>
using Owned =
    std::unique_ptr<std::remove_pointer_t<Handle>, Result (*)(Handle)>;

struct Card {
  int index;
  int handle;
  std::string name;
  int major;
  int minor;
  int multiprocessors;
  /// Part of a CPU, with no memory of its own.
  bool isIntegrated;
};

/// The use of one card, in a way that the host program's own use never sees.
class Context {
public:
  virtual ~Context() = default;
  /// Makes the card current on this thread.
  virtual Result enter() = 0;
  /// After a good `enter`, restores what was current before.
  virtual void leave() = 0;
};

/// The library stays loaded for good: drivers keep threads and exit handlers.
class Driver {
public:
  virtual ~Driver() = default;

  /// Throws unless `result` is success. `action` completes "failed to ...".
  void check(Result result, const char *action) const;
  /// Starts the driver. Throws `NoGpu` if it has no cards.
  std::vector<Card> findCards() const;
  uint32_t version() const;

  struct Memory {
    size_t free, total;
  };
  Memory measureMemory(Context &context) const;

  /// These wait for a card, until the watchdog gives up on it.
  Result await(StreamHandle stream) const;
  Result await(EventHandle event) const;

  /// Calls `create(&handle, arguments...)`, checks it and owns the result.
  template <typename Handle>
  Owned<Handle> own(auto create, Result (*destroy)(Handle), const char *action,
                    auto... arguments) const {
    Handle handle = nullptr;
    check(create(&handle, arguments...), action);
    return {handle, destroy};
  }
  /// Portable memory counts as pinned for the driver's other cards too.
  Owned<void *> makePinned(uint64_t bytes, bool isPortable = false) const;
  Owned<EventHandle> makeEvent() const;
  /// A graph of what `enqueue` puts on the stream.
  Owned<GraphHandle> record(StreamHandle stream,
                            const std::function<void()> &enqueue) const;

  virtual std::unique_ptr<Context> openContext(const Card &card) const = 0;
  /// Whether the card's architecture may run such an image.
  virtual bool suits(const Card &card, uint32_t architecture,
                     schema::ImageKind kind) const = 0;
  /// The card's architecture as `--target` spells it.
  virtual std::string describeTarget(const Card &card) const = 0;
  virtual std::string describeVersion(uint32_t version) const = 0;

  // Abilities that a driver may lack.
  virtual void allowSharedMemory(FunctionHandle, uint32_t /*bytes*/) const {}
  virtual bool hasGraphs() const = 0;
  /// Whether a kernel can start before the one before it has ended.
  virtual bool canOverlap(const Card &) const { return false; }
  /// Only if `canOverlap`.
  virtual Result launchOverlapped(FunctionHandle, unsigned /*blocks*/,
                                  unsigned /*threads*/,
                                  unsigned /*sharedBytes*/, StreamHandle,
                                  void ** /*parameters*/) const {
    return Result::NotSupported;
  }

  Result (*initialize)(unsigned flags);
  Result (*getVersion)(int *version);
  Result (*getDeviceCount)(int *count);
  Result (*getDevice)(int *handle, int index);
  Result (*getDeviceName)(char *name, int size, int handle);
  Result (*getDeviceAttribute)(int *value, int attribute, int handle);
  Result (*getMemoryInfo)(size_t *free, size_t *total);
  Result (*allocate)(uint64_t *address, size_t size);
  Result (*free)(uint64_t address);
  Result (*allocatePinned)(void **pointer, size_t size, unsigned flags);
  Result (*freePinned)(void *pointer);
  Result (*upload)(uint64_t to, const void *from, size_t size, StreamHandle);
  Result (*download)(void *to, uint64_t from, size_t size, StreamHandle);
  Result (*copy)(uint64_t to, uint64_t from, size_t size, StreamHandle);
  Result (*fill)(uint64_t address, uint8_t value, size_t size, StreamHandle);
  Result (*createStream)(StreamHandle *, unsigned flags);
  Result (*destroyStream)(StreamHandle);
  Result (*pollStream)(StreamHandle);
  /// Has no deadline, unlike `await`.
  Result (*synchronize)(StreamHandle);
  Result (*loadModule)(ModuleHandle *, const void *image);
  Result (*unloadModule)(ModuleHandle);
  Result (*getFunction)(FunctionHandle *, ModuleHandle, const char *name);
  Result (*launch)(FunctionHandle, unsigned gridX, unsigned gridY,
                   unsigned gridZ, unsigned blockX, unsigned blockY,
                   unsigned blockZ, unsigned sharedBytes, StreamHandle,
                   void **parameters, void **extra);
  Result (*createEvent)(EventHandle *, unsigned flags);
  Result (*destroyEvent)(EventHandle);
  Result (*recordEvent)(EventHandle, StreamHandle);
  Result (*pollEvent)(EventHandle);
  Result (*getElapsedTime)(float *milliseconds, EventHandle from,
                           EventHandle to);
  Result (*beginCapture)(StreamHandle, int mode);
  Result (*endCapture)(StreamHandle, CaptureHandle *);
  Result (*destroyCapture)(CaptureHandle);
  Result (*instantiateGraph)(GraphHandle *, CaptureHandle, uint64_t flags);
  Result (*launchGraph)(GraphHandle, StreamHandle);
  Result (*destroyGraph)(GraphHandle);

  /// What differs between vendors and is plain data.
  struct Facts {
    const char *vendor;
    /// As in "the NVIDIA driver".
    const char *software;
    /// File names, tried in turn.
    std::vector<const char *> libraries;
    /// What to check when it finds no card.
    const char *noCardAdvice;
    /// The numbers, in cuda.h or hip_runtime_api.h, of the device attributes
    /// for the compute capability, the count of multiprocessors, and being
    /// integrated.
    int majorAttribute;
    int minorAttribute;
    int multiprocessorAttribute;
    int integratedAttribute;
  };
  const Facts facts;
  mutable Watchdog watchdog;

protected:
  /// Throws `NoGpu` if none of the libraries loads.
  explicit Driver(Facts facts);

  virtual const char *nameOf(Result result) const = 0;

  template <typename Function>
  void resolve(Function *&function, const char *symbol) {
    function = reinterpret_cast<Function *>(findSymbol(symbol));
  }

private:
  void *findSymbol(const char *symbol) const;

  void *library = nullptr;
};

class ContextScope {
public:
  ContextScope(const Driver &driver, Context &context) : context(context) {
    driver.check(context.enter(), "select the GPU");
  }
  ~ContextScope() { context.leave(); }

private:
  Context &context;
};

std::unique_ptr<Driver> openCudaDriver();
std::unique_ptr<Driver> openHipDriver();

} // namespace llmc::runtime
