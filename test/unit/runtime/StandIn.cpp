// A stand-in for both GPU drivers that runs no kernels, but keeps count of what
// it has handed out, and fails or hangs when it is told to.

#include "test/unit/runtime/StandIn.h"

#include <array>
#include <condition_variable>
#include <cstring>
#include <map>
#include <mutex>
#include <set>

namespace llmc::test::standin {
namespace {

using Word = uintptr_t;

/// All that matter here are integers or pointers, and among the first three.
struct Call {
  /// As `Driver` names it.
  std::string_view name;
  bool isHip;
  std::array<Word, 3> arguments;
};

constexpr Word outOfMemory = 2, noDevice = 100, notReady = 600;
constexpr size_t memoryBytes = 16 << 20;

/// Each call that hands something out, and the argument that receives it.
const std::map<std::string_view, size_t> makers = {
    {"allocate", 0},   {"allocatePinned", 0}, {"createStream", 0},
    {"loadModule", 0}, {"createEvent", 0},    {"instantiateGraph", 0},
    {"endCapture", 1}};
const std::set<std::string_view> releasers = {
    "free",         "freePinned",   "destroyStream", "unloadModule",
    "destroyEvent", "destroyGraph", "destroyCapture"};
const std::set<std::string_view> blockers = {"synchronize", "free",
                                             "freePinned", "unloadModule"};

thread_local int contexts = 0, device = 0;

template <typename Value>
void store(Word address, Value value) {
  std::memcpy(reinterpret_cast<void *>(address), &value, sizeof value);
}

struct Drivers {
  Word answer(const Call &call);
  void release(std::string_view name, Word handle);
  Word perform(const Call &call);
  void checkRange(std::string_view name, Word address, size_t size);

  std::mutex mutex;
  std::condition_variable changed;
  Script script;
  Record record;
  bool isHung = false;
  int retained = 0;
  /// By address: the call that made it, and its bytes.
  std::map<Word, std::pair<std::string_view, std::vector<char>>> live;
  std::vector<std::string> misuses;
} drivers;

Word Drivers::answer(const Call &call) {
  std::string_view name = call.name;
  if (name == "getErrorName")
    return call.isHip ? reinterpret_cast<Word>("injected") : 0;
  std::unique_lock lock(mutex);
  if (blockers.contains(name) || (name == "releaseContext" && retained == 1))
    changed.wait(lock, [&] { return !isHung; });
  // What is given back is gone, whatever the result.
  release(name, call.arguments[0]);

  bool isChoice = name.ends_with("CurrentDevice") || name == "pushContext";
  if (++record.calls == script.failingCall) {
    record.failed = name;
    return script.failure;
  }
  if (script.isLost && !record.failed.empty() && !isChoice)
    return script.failure;
  if (name.starts_with("poll")) {
    isHung |= ++record.polls == script.hangingPoll;
    return isHung ? notReady : 0;
  }
  return perform(call);
}

void Drivers::release(std::string_view name, Word handle) {
  if (releasers.contains(name) && !live.erase(handle))
    misuses.emplace_back(name);
  retained -= name == "releaseContext";
  contexts -= name == "popContext";
  changed.notify_all();
}

void Drivers::checkRange(std::string_view name, Word address, size_t size) {
  auto next = live.upper_bound(address);
  if (next == live.begin() ||
      address + size >
          std::prev(next)->first + std::prev(next)->second.second.size())
    misuses.emplace_back(name);
}

Word Drivers::perform(const Call &call) {
  std::string_view name = call.name;
  auto [first, second, third] = call.arguments;
  if (auto maker = makers.find(name); maker != makers.end()) {
    size_t size = name.starts_with("allocate") ? second : 1;
    if (size > memoryBytes)
      return outOfMemory;
    std::vector<char> bytes(size);
    auto address = reinterpret_cast<Word>(bytes.data());
    live[address] = {maker->first, std::move(bytes)};
    store(call.arguments[maker->second], address);
  } else if (name == "upload" || name == "download" || name == "copy") {
    checkRange(name, first, third);
    checkRange(name, second, third);
  } else if (name == "fill") {
    checkRange(name, first, third);
  } else if (name == "initialize") {
    return script.cards ? 0 : noDevice;
  } else if (name == "getVersion") {
    store(first, 70'000'000); // New enough, as either vendor counts.
  } else if (name == "getDeviceCount") {
    store(first, script.cards);
  } else if (name == "getDeviceName") {
    store(first, std::to_array("Stand-in"));
  } else if (name == "getDeviceAttribute") {
    // The major version of gfx1100 or sm_90, and two multiprocessors.
    using Values = std::map<int, int>;
    Values values =
        call.isHip ? Values{{23, 11}, {63, 2}} : Values{{75, 9}, {16, 2}};
    store(first, values[second]);
  } else if (name == "getMemoryInfo") {
    store(first, memoryBytes);
    store(second, memoryBytes);
  } else if (name == "getElapsedTime") {
    store(first, 100.0F);
  } else if (name == "getCurrentDevice") {
    store(first, device);
  } else if (name == "setCurrentDevice") {
    device = first;
  }
  retained += name == "retainContext";
  contexts += name == "pushContext";
  return 0;
}

} // namespace

void play(const Script &script) {
  std::scoped_lock lock(drivers.mutex);
  drivers.script = script;
  drivers.record = {};
  drivers.misuses.clear();
}

Record getRecord() {
  std::scoped_lock lock(drivers.mutex);
  return drivers.record;
}

void recover() {
  std::scoped_lock lock(drivers.mutex);
  drivers.isHung = false;
  drivers.changed.notify_all();
}

std::vector<std::string> findFaults(std::chrono::seconds patience) {
  std::unique_lock lock(drivers.mutex);
  drivers.changed.wait_for(lock, patience, [] {
    return drivers.live.empty() && drivers.retained == 0;
  });
  std::vector<std::string> faults = drivers.misuses;
  for (const auto &[address, item] : drivers.live)
    faults.emplace_back(item.first);
  if (drivers.retained)
    faults.emplace_back("retainContext");
  return faults;
}

int countContexts() { return contexts; }
int &currentDevice() { return device; }

#define LLMC_EXPORT(member, symbol, isHip)                                     \
  extern "C" Word symbol(Word first, Word second, Word third) {                \
    return drivers.answer({#member, isHip, {first, second, third}});           \
  }
#define LLMC_SYMBOL(member, symbol) LLMC_EXPORT(member, symbol, false)
#include "runtime/devices/gpu/CudaSymbols.def"
#define LLMC_SYMBOL(member, symbol) LLMC_EXPORT(member, symbol, true)
#include "runtime/devices/gpu/HipSymbols.def"

} // namespace llmc::test::standin
