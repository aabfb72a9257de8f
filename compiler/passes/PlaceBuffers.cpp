// Gives each buffer an offset: a device's weights one after another, and
// scratch in the first gap that earlier buffers have left.

#include "compiler/layout/ValueLayout.h"
#include "compiler/passes/Passes.h"

#include <map>

using namespace mlir;
using namespace llmc;

/// A GPU's cache line, and two of a CPU's.
static constexpr int64_t alignment = 128;

static void placeScratch(plan::EntryOp entry) {
  DenseMap<Value, Operation *> lastUse;
  for (Operation &op : entry.getOps())
    for (plan::BufferOp buffer : plan::getBuffers(&op))
      lastUse[buffer] = &op;

  std::map<uint64_t, plan::BufferOp> live;
  for (Operation &op : entry.getOps()) {
    for (plan::BufferOp buffer : plan::getBuffers(&op)) {
      if (buffer.getSpace() != plan::Space::Scratch || buffer.getOffset())
        continue;
      uint64_t offset = 0;
      for (auto [start, other] : live) {
        if (offset + buffer.getSize() <= start)
          break;
        offset = compiler::roundUp(other.getEnd(), alignment);
      }
      buffer.setOffset(offset);
      live[offset] = buffer;
    }
    std::erase_if(live, [&](auto item) { return lastUse[item.second] == &op; });
  }
}

LogicalResult compiler::placeBuffers(ModuleOp module, const PassOptions &) {
  DenseMap<uint64_t, uint64_t> endsBySlot;
  // Constants go first: an artifact with random weights stores only those.
  for (bool constants : {true, false}) {
    for (auto buffer : module.getOps<plan::BufferOp>()) {
      if (isa<llm::ConstantOp>(buffer.getContents().getDefiningOp()) !=
          constants)
        continue;
      uint64_t &offset = endsBySlot[buffer.getSlot()];
      buffer.setOffset(offset);
      offset = roundUp(buffer.getEnd(), alignment);
    }
  }
  for (auto entry : module.getOps<plan::EntryOp>())
    placeScratch(entry);
  return success();
}
