// A stand-in for both GPU drivers that runs no kernels, but keeps count of what
// it has handed out, and fails or hangs when it is told to.

#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace llmc::test::standin {

struct Script {
  /// With none, as at first, both drivers find no GPU.
  int cards = 0;
  /// The number of the call that fails, counted from 1, and its result.
  uint64_t failingCall = 0;
  int failure = 999;
  /// Whether every later call fails too, as on a device that is lost.
  bool isLost = false;
  /// From this poll on, counted from 1, no work ends until `recover`. Calls
  /// that wait for the device, as those that free memory do, then block.
  uint64_t hangingPoll = 0;
};

struct Record {
  uint64_t calls = 0;
  uint64_t polls = 0;
  /// As `Driver` names it; "" if no call has failed.
  std::string failed;
};

/// Starts a new record.
void play(const Script &script);
Record getRecord();
void recover();

/// Waits up to `patience` for all to be given back. Names the calls that handed
/// out the rest, and any that were given a handle or address that is not live.
std::vector<std::string> findFaults(std::chrono::seconds patience = {});

/// This thread's: the depth of CUDA's stack of contexts, and HIP's device.
int countContexts();
int &currentDevice();

} // namespace llmc::test::standin
