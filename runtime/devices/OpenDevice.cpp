// Chooses among an artifact's plans by the devices that are present.

#include "runtime/core/Device.h"
#include "runtime/core/Ranks.h"
#include "runtime/core/Slots.h"
#include "runtime/devices/cpu/CpuDevice.h"
#include "runtime/devices/gpu/OpenGpu.h"

namespace llmc::runtime {
namespace {

using Programs = std::vector<const schema::Program *>;

/// A plan of several slots; or all plans of one slot for GPUs, or for CPUs.
struct Way {
  const schema::Plan *plan;
  bool isForGpus;
  Programs programs;
};

/// Those for GPUs come first.
std::vector<Way> listWays(const Artifact &artifact, const schema::Plan *only) {
  std::vector<Way> ways;
  for (const schema::Plan *plan : *artifact.header().plans()) {
    if (only && plan != only)
      continue;
    Programs programs(plan->programs()->begin(), plan->programs()->end());
    bool isForGpus = countGpuSlots(*plan) > 0;
    auto way = std::ranges::find_if(ways, [&](const Way &other) {
      return other.isForGpus == isForGpus && countSlots(*other.plan) == 1 &&
             countSlots(*plan) == 1;
    });
    if (way == ways.end())
      ways.insert(isForGpus ? std::ranges::find(ways, false, &Way::isForGpus)
                            : ways.end(),
                  {plan, isForGpus, programs});
    else
      way->programs.insert(way->programs.end(), programs.begin(),
                           programs.end());
  }
  return ways;
}

/// A request for each slot, or none if they are too few or too many. One that
/// names no card stands for all. The CPU that a plan offloads to needs none.
std::vector<DeviceRequest> spread(std::vector<DeviceRequest> requests,
                                  const schema::Plan &plan) {
  if (requests.size() == 1 && !requests.front().card)
    requests = std::vector(countMainSlots(plan), requests.front());
  if (requests.size() == countMainSlots(plan))
    requests.resize(countSlots(plan));
  if (requests.size() != countSlots(plan))
    requests.clear();
  return requests;
}

/// This rank's slots.
struct Vacancies {
  std::vector<Vacancy> gpus, cpus;
  /// The cards that this machine's earlier ranks take.
  uint32_t earlierCards = 0;
};

/// Nothing if a request allows no program of its slot.
std::optional<Vacancies> findVacancies(const Way &way,
                                       std::span<const DeviceRequest> requests,
                                       const Ranks &ranks) {
  Vacancies vacancies;
  for (uint32_t slot = 0; slot < requests.size(); ++slot) {
    Vacancy vacancy = {requests[slot], way.programs};
    std::erase_if(vacancy.programs, [&](const schema::Program *program) {
      return program->slot() != slot || !vacancy.request.allows(*program);
    });
    if (vacancy.programs.empty())
      return std::nullopt;
    bool isGpu = slot < countGpuSlots(*way.plan);
    uint32_t owner = ranks.findOwner(*way.plan, slot);
    vacancies.earlierCards += isGpu && ranks.isEarlierOnMachine(owner);
    if (owner == ranks.own())
      (isGpu ? vacancies.gpus : vacancies.cpus).push_back(vacancy);
  }
  return vacancies;
}

} // namespace

Devices openDevices(const Artifact &artifact,
                    const llmc_session_options &options, const Host &host,
                    const Ranks &ranks, const schema::Plan *only) {
  std::string_view spelling = options.device ? options.device : "";
  std::vector<DeviceRequest> requests = DeviceRequest::parseList(spelling);
  std::vector<Way> ways = listWays(artifact, only);
  std::vector<Vacancies> allowed;
  bool countIsRight = false;
  for (const Way &way : ways)
    if (auto bySlot = spread(requests, *way.plan); !bySlot.empty()) {
      countIsRight = true;
      if (std::optional vacancies = findVacancies(way, bySlot, ranks))
        allowed.push_back(*vacancies);
    }

  std::string whyNoGpu;
  for (const Vacancies &vacancies : allowed) {
    Devices devices;
    try {
      if (!vacancies.gpus.empty())
        devices = openGpuDevices(artifact, vacancies.gpus, options, host,
                                 vacancies.earlierCards);
    } catch (const NoGpu &reason) {
      whyNoGpu += reason.what();
      continue;
    } catch (const Error &error) {
      // A GPU that should work and does not is never a reason for a slow run.
      fail(error.status, error.what(),
           allowed.back().gpus.empty() ? " (device 'cpu' runs without the GPU)"
                                       : "");
    }
    for (auto &cpu : openCpuDevices(artifact, vacancies.cpus, options.threads))
      devices.push_back(std::move(cpu));
    if (vacancies.gpus.empty() && !whyNoGpu.empty())
      devices.front()->note =
          "running on the CPU, as no GPU here suits:" + whyNoGpu;
    return devices;
  }

  if (!whyNoGpu.empty())
    fail(LLMC_NO_DEVICE, "no GPU here can run ", artifact.path(),
         " (--target cpu compiles for the CPU):", whyNoGpu);
  if (spelling.empty())
    fail(LLMC_NO_DEVICE, artifact.path(),
         " is for devices that this runtime does not know; use a newer one");
  if (uint32_t slots = countMainSlots(*ways.front().plan); !countIsRight)
    fail(LLMC_INVALID_ARGUMENT, artifact.path(), " was compiled for ", slots,
         slots == 1 ? " device" : " devices", ", and '", spelling, "' names ",
         requests.size(), "; name as many, or compile it with another --pp");
  fail(LLMC_NO_DEVICE, artifact.path(), " has no kernels for device '",
       spelling, "': it was compiled for ", listTargets(artifact.programs()),
       "; name one of those, or compile it with another --target");
}

} // namespace llmc::runtime
