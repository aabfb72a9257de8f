// NVIDIA's driver: primary contexts, overlap, and which image suits a card.

#include "runtime/devices/gpu/Driver.h"
#include "runtime/platform/Platform.h"

#include <array>

namespace llmc::runtime {
namespace {

// From cuda.h.
constexpr int maxDynamicSharedBytes = 8;
constexpr int programmaticStreamSerialization = 6;

/// `CUlaunchAttribute`.
struct LaunchAttribute {
  int id;
  alignas(8) std::array<int, 16> value;
};

/// `CUlaunchConfig`.
struct LaunchConfig {
  std::array<unsigned, 3> grid, block;
  unsigned sharedBytes;
  StreamHandle stream;
  const LaunchAttribute *attributes;
  unsigned attributeCount;
};

constexpr uint32_t sharedBytesWithoutOptIn = 48 * 1024;

/// CUDA 12.3 gave graphs the kind of edge that an overlapped launch needs.
constexpr uint32_t firstOverlappingVersion = 12030;

class CudaDriver final : public Driver {
public:
  CudaDriver()
      : Driver({.vendor = "NVIDIA",
                .software = "the NVIDIA driver",
                .libraries = {platform::cudaLibrary},
                .noCardAdvice = "see what nvidia-smi says, and that no stub of "
                                "libcuda is on the library path",
                .majorAttribute = 75,
                .minorAttribute = 76,
                .multiprocessorAttribute = 16,
                .integratedAttribute = 18}) {
#define LLMC_SYMBOL(member, symbol) resolve(member, #symbol);
#include "runtime/devices/gpu/CudaSymbols.def"
  }

  std::unique_ptr<Context> openContext(const Card &card) const override;

  bool suits(const Card &card, uint32_t architecture,
             schema::ImageKind kind) const override {
    if (architecture > capabilityOf(card))
      return false;
    return kind == schema::ImageKind::Ptx ||
           (kind == schema::ImageKind::Cubin &&
            architecture / 10 == capabilityOf(card) / 10);
  }

  std::string describeTarget(const Card &card) const override {
    return concatenate("sm_", capabilityOf(card));
  }

  std::string describeVersion(uint32_t version) const override {
    return concatenate("CUDA ", version / 1000, ".", version % 1000 / 10);
  }

  void allowSharedMemory(FunctionHandle function,
                         uint32_t bytes) const override {
    if (bytes > sharedBytesWithoutOptIn)
      check(setFunctionAttribute(function, maxDynamicSharedBytes, bytes),
            "give a kernel its shared memory");
  }

  bool hasGraphs() const override { return true; }

  bool canOverlap(const Card &card) const override {
    return card.major >= 9 && version() >= firstOverlappingVersion;
  }

  Result launchOverlapped(FunctionHandle function, unsigned blocks,
                          unsigned threads, unsigned sharedBytes,
                          StreamHandle stream,
                          void **parameters) const override {
    LaunchAttribute overlap = {programmaticStreamSerialization, {1}};
    LaunchConfig config = {{blocks, 1, 1}, {threads, 1, 1}, sharedBytes,
                           stream,         &overlap,        1};
    return launchWith(&config, function, parameters, nullptr);
  }

  Result (*getErrorName)(Result, const char **name);
  Result (*retainContext)(ContextHandle *, int card);
  Result (*releaseContext)(int card);
  Result (*pushContext)(ContextHandle);
  Result (*popContext)(ContextHandle *);
  Result (*setFunctionAttribute)(FunctionHandle, int attribute, int value);
  Result (*launchWith)(const LaunchConfig *, FunctionHandle, void **parameters,
                       void **extra);

private:
  static uint32_t capabilityOf(const Card &card) {
    return card.major * 10 + card.minor;
  }

  const char *nameOf(Result result) const override {
    const char *name = nullptr;
    getErrorName(result, &name);
    return name ? name : "unknown error";
  }
};

/// The primary context, which a host program that uses CUDA shares with us.
class CudaContext final : public Context {
public:
  CudaContext(const CudaDriver &driver, int card) : driver(driver), card(card) {
    driver.check(driver.retainContext(&context, card), "open the GPU");
  }
  ~CudaContext() override { driver.releaseContext(card); }

  Result enter() override { return driver.pushContext(context); }
  void leave() override {
    ContextHandle popped = nullptr;
    driver.popContext(&popped);
  }

private:
  const CudaDriver &driver;
  int card;
  ContextHandle context = nullptr;
};

std::unique_ptr<Context> CudaDriver::openContext(const Card &card) const {
  return std::make_unique<CudaContext>(*this, card.handle);
}

} // namespace

std::unique_ptr<Driver> openCudaDriver() {
  return std::make_unique<CudaDriver>();
}

} // namespace llmc::runtime
