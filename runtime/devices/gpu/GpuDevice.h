// Runs a program on one card, through either driver.

#pragma once

#include "runtime/core/Device.h"
#include "runtime/devices/gpu/Launcher.h"

namespace llmc::runtime {

class GpuDevice final : public Device {
public:
  /// `threads` verify the weights.
  GpuDevice(const Artifact &artifact, const schema::Program &program,
            std::shared_ptr<const Driver> driver, const Card &card,
            uint32_t threads);
  ~GpuDevice() override;

  /// Call once, before `load`.
  void loadKernels(const schema::Image &image);
  void checkRoom(const Footprint &footprint) override;
  std::byte *makeMailbox(uint64_t bytes) override;
  DeviceMemory load(const MemoryPlan &plan, Host &host) override;
  void run(const Step &step) override;
  void download(Range outputs) override;
  void settle() noexcept override;
  void timeProbe(uint32_t kernel, uint32_t tasks, uint64_t turns,
                 uint64_t bytes, std::span<double> seconds) override;

private:
  /// All that is held on the card.
  struct Holdings;
  /// Those and the card's context, which outlive this if the card hangs.
  struct Tenancy;

  void launch(const Step &step, size_t first, size_t count) override;
  void copyIn(const std::byte *from, Region to) override;
  void awaitCopyIn() override;
  void copyOut(Region from, std::byte *to) override;

  void timeLaunches(std::span<const Launch> launches,
                    std::span<double> seconds);
  void finish(Range outputs);

  std::shared_ptr<const Driver> driver;
  Card card;
  std::unique_ptr<Tenancy> tenancy;
  Context *context;
  uint32_t threads;
  Holdings *held = nullptr;
  DeviceMemory memory{};
};

} // namespace llmc::runtime
