// Builds a graph for each device, and the messages between them.

#pragma once

#include "compiler/passes/Domains.h"
#include "compiler/passes/Placement.h"
#include "compiler/passes/Shards.h"

#include <mlir/IR/IRMapping.h>

#include <deque>

namespace llmc::compiler {

/// Ops go to the end of a device's graph, and each exchange is a round of its
/// own. All devices so have the rounds in one order, and cannot deadlock.
class DeviceGraphs : mlir::OpBuilder::Listener {
public:
  /// A value in one device's graph.
  struct Part {
    int64_t slot;
    mlir::Value value;
  };

  /// Makes the entries ahead of `model`, and moves its weights ahead of those.
  DeviceGraphs(llm::ModelOp model, int64_t slots);

  mlir::OpBuilder &getBuilder(int64_t slot) { return devices[slot].builder; }
  /// From the model's values to the device's whole copies of them.
  mlir::IRMapping &getCopies(int64_t slot) { return devices[slot].copies; }

  /// Sends `value` to those of `group` that have no copy yet, if another has.
  void fetch(mlir::Value value, Group group);

  /// Gives each of `group` all the parts of `value`, and what `join` makes of
  /// them there as its copy.
  void
  exchange(mlir::Value value, llvm::ArrayRef<Part> parts, Group group,
           llvm::function_ref<mlir::Value(mlir::OpBuilder &, mlir::ValueRange)>
               join);

  /// Erases the ops and messages that nothing needs. Fails with a diagnostic if
  /// that leaves a device with no work.
  mlir::LogicalResult finish();

private:
  struct Device {
    kernel::EntryOp entry;
    mlir::OpBuilder builder;
    mlir::IRMapping copies;
  };

  void notifyOperationInserted(mlir::Operation *op,
                               mlir::OpBuilder::InsertPoint) override {
    built.push_back(op);
  }

  Domains domains;
  std::deque<Device> devices;
  std::vector<mlir::Operation *> built;
  int64_t messages = 0;
};

} // namespace llmc::compiler
