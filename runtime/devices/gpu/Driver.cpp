// What CUDA's driver and HIP's runtime have in common, opened at run time.

#include "runtime/devices/gpu/Driver.h"

#include "runtime/platform/Platform.h"

#include <algorithm>
#include <array>

namespace llmc::runtime {

Driver::Driver(Facts vendorFacts) : facts(std::move(vendorFacts)) {
  std::string reason;
  for (const char *name : facts.libraries) {
    try {
      library = platform::openLibrary(name);
      return;
    } catch (const platform::Refusal &refusal) {
      if (reason.empty())
        reason = refusal.what();
    }
  }
  throw NoGpu(concatenate(facts.software, " cannot be loaded (", reason, ")"));
}

void *Driver::findSymbol(const char *symbol) const {
  void *address = platform::findSymbol(library, symbol);
  if (!address)
    fail(LLMC_NO_DEVICE, facts.software, " is too old: it lacks ", symbol);
  return address;
}

void Driver::check(Result result, const char *action) const {
  if (result == Result::NotReady)
    fail(LLMC_DEVICE_ERROR, facts.software, " failed to ", action,
         ": a GPU did not answer within ", watchdog.timeout.count(),
         " ms; see `dmesg` for why it hangs, or give slow work a longer "
         "timeout");
  if (result != Result::Success)
    fail(result == Result::OutOfMemory ? LLMC_OUT_OF_MEMORY : LLMC_DEVICE_ERROR,
         facts.software, " failed to ", action, ": ", nameOf(result), " (",
         static_cast<int>(result), ")");
}

template <typename Handle>
static Result pollUntilDone(Watchdog &watchdog, Result (*poll)(Handle),
                            Handle handle) {
  auto start = std::chrono::steady_clock::now();
  // The time is read before each poll, so a process that was stopped for a
  // while does not blame the card.
  for (auto now = start;; now = std::chrono::steady_clock::now())
    if (Result result = poll(handle);
        result != Result::NotReady || !watchdog.pause(now - start))
      return result;
}

Result Driver::await(StreamHandle stream) const {
  return pollUntilDone(watchdog, pollStream, stream);
}

Result Driver::await(EventHandle event) const {
  return pollUntilDone(watchdog, pollEvent, event);
}

uint32_t Driver::version() const {
  int number = 0;
  check(getVersion(&number), "give its version");
  return number;
}

Driver::Memory Driver::measureMemory(Context &context) const {
  ContextScope scope(*this, context);
  Memory memory{};
  check(getMemoryInfo(&memory.free, &memory.total), "measure its memory");
  return memory;
}

Owned<void *> Driver::makePinned(uint64_t bytes, bool isPortable) const {
  // `CU_MEMHOSTALLOC_PORTABLE` and `hipHostMallocPortable`.
  constexpr unsigned portable = 1;
  return own(allocatePinned, freePinned, "allocate pinned host memory",
             std::max<uint64_t>(bytes, 1), isPortable ? portable : 0U);
}

Owned<EventHandle> Driver::makeEvent() const {
  return own(createEvent, destroyEvent, "create an event", /*flags=*/0U);
}

Owned<GraphHandle> Driver::record(StreamHandle stream,
                                  const std::function<void()> &enqueue) const {
  // Leaves the host program's other threads free to call the driver.
  constexpr int threadLocalCapture = 1;
  check(beginCapture(stream, threadLocalCapture), "start a graph");
  auto end = [&](CaptureHandle *capture) {
    return endCapture(stream, capture);
  };
  try {
    enqueue();
  } catch (...) {
    if (CaptureHandle partial = nullptr; end(&partial) == Result::Success)
      destroyCapture(partial);
    throw;
  }
  Owned<CaptureHandle> capture = own(end, destroyCapture, "record a graph");
  return own(instantiateGraph, destroyGraph, "build a graph", capture.get(),
             /*flags=*/uint64_t{0});
}

std::vector<Card> Driver::findCards() const {
  int count = 0;
  Result result = initialize(0);
  if (result == Result::Success)
    result = getDeviceCount(&count);
  if (result != Result::NoDevice && result != Result::InvalidDevice &&
      result != Result::StubLibrary)
    check(result, "start");
  if (count == 0)
    throw NoGpu(concatenate(facts.software, " finds no GPU"));

  std::vector<Card> cards;
  for (int index = 0; index < count; ++index) {
    int handle = 0;
    check(getDevice(&handle, index), "find a GPU");
    std::array<char, 256> name{};
    check(getDeviceName(name.data(), name.size() - 1, handle), "name a GPU");
    auto ask = [&](int attribute) {
      int value = 0;
      check(getDeviceAttribute(&value, attribute, handle), "describe a GPU");
      return value;
    };
    cards.push_back({index, handle, name.data(), ask(facts.majorAttribute),
                     ask(facts.minorAttribute),
                     ask(facts.multiprocessorAttribute),
                     ask(facts.integratedAttribute) != 0});
  }
  return cards;
}

} // namespace llmc::runtime
