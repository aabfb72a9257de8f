// What only libamdhip64.so has: a current device in place of contexts.

#include "test/emulator/driver/Driver.h"

using namespace llmc::emulator;

static thread_local int currentDevice = 0;

Gpu &llmc::emulator::currentGpu() {
  if (!driver().has(currentDevice))
    stop("uses HIP, which has reported that there is no device");
  return driver().open(currentDevice);
}

LLMC_EXPORT Result hipRuntimeGetVersion(unsigned *version) {
  const Options &options = driver().options;
  *version = options.hipMajor * 10'000'000 + options.hipMinor * 100'000;
  return Result::Success;
}

LLMC_EXPORT const char *hipGetErrorName(Result result) {
  const auto *row =
      std::ranges::find(resultNames, result, &ResultNames::result);
  return row == std::end(resultNames) ? "hipErrorUnknown" : row->hip;
}

/// Fills in `gcnArchName` alone.
LLMC_EXPORT Result hipGetDeviceProperties(char *properties, int device) {
  constexpr size_t nameOffset = 396;
  if (!driver().has(device))
    return Result::InvalidDevice;
  *std::ranges::copy(driver().cards[device].target, properties + nameOffset)
       .out = 0;
  return Result::Success;
}

LLMC_EXPORT Result hipGetDevice(int *device) {
  *device = currentDevice;
  return driver().cards.empty() ? Result::NoDevice : Result::Success;
}

LLMC_EXPORT Result hipSetDevice(int device) {
  if (!driver().has(device))
    return Result::InvalidDevice;
  currentDevice = device;
  return Result::Success;
}
