// What a step gives back: rows of logits, and tokens that a device picked.

#pragma once

#include "runtime/core/Device.h"
#include "runtime/core/Sampler.h"

namespace llmc::runtime {

class Results {
public:
  Results(Device &device, const Layout &layout, const DeviceMemory &memory)
      : device(device), model(device.artifact.model()), layout(layout),
        memory(memory) {}

  /// Completes `step`, which has its shape. `samplers` is empty or has one for
  /// each row. A device that can sample then sends tokens in place of logits.
  void prepare(Step &step, std::span<Sampler *const> samplers);

  /// Of the last step. Throws if one of them is not finite.
  std::span<const float> logits(uint32_t row);
  /// `samplers` are those of `prepare`. If this throws, none has changed.
  void sample(std::span<Sampler *const> samplers, std::span<int32_t> tokens);

private:
  Device &device;
  const schema::Model &model;
  const Layout &layout;
  const DeviceMemory &memory;
  StepShape last;
  bool hostHasLogits = false;
};

} // namespace llmc::runtime
