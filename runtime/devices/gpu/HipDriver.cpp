// AMD's HIP runtime.

#include "runtime/devices/gpu/Driver.h"

#include <array>

namespace llmc::runtime {
namespace {

/// `hipDeviceProp_t` as HIP 5 has it. Later releases keep this layout for the
/// symbol `hipGetDeviceProperties`, and give their own another name.
struct Properties {
  alignas(8) std::array<char, 396> before;
  /// Such as "gfx90a:sramecc+:xnack-".
  std::array<char, 256> architecture;
  std::array<char, 140> after;
};

class HipDriver final : public Driver {
public:
  HipDriver()
      : Driver({.vendor = "AMD",
                .software = "AMD's HIP runtime",
                .libraries = {"libamdhip64.so.7", "libamdhip64.so.6",
                              "libamdhip64.so.5"},
                .noCardAdvice = "see `dmesg | grep -E 'amdgpu|kfd'`, and "
                                "whether this HIP release knows the card",
                .majorAttribute = 23,
                .minorAttribute = 61,
                .multiprocessorAttribute = 63,
                .integratedAttribute = 16}) {
#define LLMC_SYMBOL(member, symbol) resolve(member, #symbol);
#include "runtime/devices/gpu/HipSymbols.def"
  }

  std::unique_ptr<Context> openContext(const Card &card) const override;

  /// Loading the code object settles a gfx number's last digit.
  bool suits(const Card &card, uint32_t architecture,
             schema::ImageKind kind) const override {
    // 0x1100 is major 11 and minor 0: the major is written in decimal.
    int major = (architecture >> 12) * 10 + (architecture >> 8 & 0xf);
    int minor = architecture >> 4 & 0xf;
    return kind == schema::ImageKind::Hsaco && card.major == major &&
           card.minor == minor;
  }

  std::string describeTarget(const Card &card) const override {
    Properties properties{};
    check(getProperties(&properties, card.index), "describe a GPU");
    std::string name = properties.architecture.data();
    return name.substr(0, name.find(':'));
  }

  std::string describeVersion(uint32_t version) const override {
    return concatenate("HIP ", version / 10'000'000, ".",
                       version / 100'000 % 100);
  }

  /// Graphs were young before HIP 6.1, and have failed in those releases.
  bool hasGraphs() const override { return version() >= 60'100'000; }

  const char *(*getErrorName)(Result);
  Result (*getProperties)(Properties *, int index);
  Result (*getCurrentDevice)(int *index);
  Result (*setCurrentDevice)(int index);

private:
  const char *nameOf(Result result) const override {
    return getErrorName(result);
  }
};

class HipContext final : public Context {
public:
  HipContext(const HipDriver &driver, int card) : driver(driver), card(card) {}

  Result enter() override {
    Result result = driver.getCurrentDevice(&former);
    return result == Result::Success ? driver.setCurrentDevice(card) : result;
  }
  void leave() override { driver.setCurrentDevice(former); }

private:
  const HipDriver &driver;
  int card;
  int former = 0;
};

std::unique_ptr<Context> HipDriver::openContext(const Card &card) const {
  return std::make_unique<HipContext>(*this, card.index);
}

} // namespace

std::unique_ptr<Driver> openHipDriver() {
  return std::make_unique<HipDriver>();
}

} // namespace llmc::runtime
