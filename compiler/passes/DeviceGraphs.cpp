// Sends values to where they are needed, and drops what is not.

#include "compiler/passes/DeviceGraphs.h"

#include <llvm/ADT/TypeSwitch.h>

#include <numeric>

using namespace mlir;

namespace llmc::compiler {

DeviceGraphs::DeviceGraphs(llm::ModelOp model, int64_t slots)
    : domains(model.getBody().front()) {
  for (Operation &op : llvm::make_early_inc_range(model.getOps()))
    if (isa<llm::WeightOp, llm::ConstantOp>(op))
      op.moveBefore(model);

  OpBuilder builder(model);
  for (int64_t slot = 0; slot < slots; ++slot) {
    auto entry = kernel::EntryOp::create(builder, model.getLoc(), 0, 0, slot);
    Device &device = devices.emplace_back(
        entry, OpBuilder::atBlockEnd(&entry.getBody().emplaceBlock(), this));
    // The runtime gives every device the step's arrays.
    for (Operation &op : model.getOps())
      if (isa<llm::InputOp, kernel::StepOp>(op))
        device.builder.clone(op, device.copies);
  }
}

void DeviceGraphs::fetch(Value value, Group group) {
  auto hasCopy = [&](int64_t slot) { return getCopies(slot).contains(value); };
  auto all = llvm::seq<int64_t>(std::ssize(devices));
  auto holder = llvm::find_if(all, hasCopy);
  if (holder != all.end() && !llvm::all_of(group.slots(), hasCopy))
    exchange(value, {{*holder, getCopies(*holder).lookup(value)}}, group,
             [](OpBuilder &, ValueRange parts) { return parts.front(); });
}

void DeviceGraphs::exchange(Value value, ArrayRef<Part> parts, Group group,
                            function_ref<Value(OpBuilder &, ValueRange)> join) {
  Location location = value.getLoc();
  kernel::Domain domain = domains.get(value.getDefiningOp());
  int64_t first = messages;
  for (Part part : parts)
    kernel::SendOp::create(getBuilder(part.slot), location, part.value,
                           messages++);
  for (int64_t slot : group.slots()) {
    if (getCopies(slot).contains(value))
      continue;
    OpBuilder &builder = getBuilder(slot);
    SmallVector<Value> local;
    for (auto [index, part] : llvm::enumerate(parts))
      local.push_back(part.slot == slot
                          ? part.value
                          : kernel::ReceiveOp::create(builder, location,
                                                      part.value.getType(),
                                                      first + index, domain));
    getCopies(slot).map(value, join(builder, local));
  }
}

LogicalResult DeviceGraphs::finish() {
  // Users and receivers were built later, so one pass back finds them all.
  std::vector<bool> isReceived(messages);
  for (Operation *op : llvm::reverse(built)) {
    auto send = dyn_cast<kernel::SendOp>(op);
    if (send ? !isReceived[send.getMessage()]
             : op->getNumResults() != 0 && op->use_empty())
      op->erase();
    else if (auto receive = dyn_cast<kernel::ReceiveOp>(op))
      isReceived[receive.getMessage()] = true;
  }
  // Those that are left are numbered without gaps.
  std::vector<int64_t> numbers(messages);
  std::exclusive_scan(isReceived.begin(), isReceived.end(), numbers.begin(),
                      int64_t{0});
  for (Device &device : devices) {
    for (Operation &op : device.entry.getOps())
      TypeSwitch<Operation *>(&op).Case<kernel::SendOp, kernel::ReceiveOp>(
          [&](auto transfer) {
            transfer.setMessage(numbers[transfer.getMessage()]);
          });
    if (device.entry.getOps().empty())
      return device.entry.emitError()
             << "the model is too narrow to give device "
             << device.entry.getSlot() << " any work; use a smaller --tp";
  }
  return success();
}

} // namespace llmc::compiler
