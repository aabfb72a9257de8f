// One device's share of a session: its memory, and its part of each step.

#include "runtime/core/Slot.h"

#include "runtime/core/Exchange.h"

namespace llmc::runtime {

Slot::Slot(std::unique_ptr<Device> opened, const llmc_session_options &options)
    : device(std::move(opened)), plan(device->artifact.planOf(device->program)),
      layout(device->artifact.model(), plan, device->program,
             device->artifact.weightBytes(device->program), options),
      schedule(device->program, device->processors, layout.limits,
               plan.messages()),
      results(*device, layout, memory), profiles(options.profile) {
  copies.reserve(layout.geometry.pools().size() * options.sequences);
}

SlotDescription Slot::describe(uint32_t rank) const {
  return {.slot = device->program.slot(),
          .rank = rank,
          .place = device->place,
          .name = device->name,
          .target = device->program.target()->str(),
          .note = device->note,
          .memory = layout.memory};
}

void Slot::load(Host &host, Exchange &exchange) {
  exchange.attach(*device, layout.limits);
  memory = device->load(layout.memory, host);
  schedule.bind(layout.place(memory));
}

void Slot::run(const Batch &batch, Exchange &exchange) {
  copies.clear();
  for (PoolCopy pages : batch.copies)
    if (CacheCopy copy = layout.locate(pages); copy.size)
      copies.push_back(copy);
  Step step = {.shape = batch.measure(device->program.query_tile()),
               .copies = copies,
               .exchange = &exchange};
  step.inputs.front() = {0, layout.arrays.write(memory.hostInputs, batch)};
  results.prepare(step, batch.samplers);
  step.launches = launches = schedule.resolve(step.shape);
  step.transfers = schedule.transfers();
  if (profiles) {
    costs = schedule.findCosts(batch.findReach(layout.geometry.window));
    seconds.resize(launches.size());
    step.seconds = seconds;
  }
  device->run(step);
}

} // namespace llmc::runtime
