// Finds a card for each slot.

#pragma once

#include "runtime/core/Device.h"
#include "runtime/devices/DeviceRequest.h"
#include "runtime/devices/gpu/Driver.h"

namespace llmc::runtime {

/// A slot gets the card that its request numbers, or else one of its own that
/// is not integrated, and that it fits if that can be arranged. The first
/// `earlierCards` are left to other ranks, as far as there are enough.
///
/// Throws `NoGpu` if no card has a suitable architecture, with a line of text
/// for each vendor. Throws another `Error` if some have and cannot be used, or
/// are too few.
Devices openGpuDevices(const Artifact &artifact,
                       std::span<const Vacancy> vacancies,
                       const llmc_session_options &options, const Host &host,
                       uint32_t earlierCards);

} // namespace llmc::runtime
