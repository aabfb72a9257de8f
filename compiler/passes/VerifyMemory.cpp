// Checks that live buffers never overlap. It shares no logic with the pass that
// places them: it replays each entry, and notes what each op overwrites.

#include "compiler/passes/Passes.h"

#include <map>

using namespace mlir;
using namespace llmc;

namespace {

/// The buffers whose bytes are intact.
class Memory {
public:
  /// Returns the buffers that `buffer` overwrites.
  SmallVector<plan::BufferOp> claim(plan::BufferOp buffer) {
    auto &intact = spaces[buffer.getSpace()];
    SmallVector<plan::BufferOp> lost;
    auto next = intact.upper_bound(*buffer.getOffset());
    while (next != intact.end() && next->second.getOffset() < buffer.getEnd()) {
      lost.push_back(next->second);
      next = intact.erase(next);
    }
    intact[buffer.getEnd()] = buffer;
    return lost;
  }

private:
  /// By their ends.
  std::map<plan::Space, std::map<uint64_t, plan::BufferOp>> spaces;
};

} // namespace

static LogicalResult verifyEntry(plan::EntryOp entry) {
  Memory memory;
  DenseSet<Operation *> seen, overwritten;
  for (Operation &op : entry.getOps()) {
    for (plan::BufferOp buffer : plan::getBuffers(&op)) {
      if (buffer.getContents() && buffer.getSlot() != entry.getSlot())
        return op.emitOpError("uses the weights of another device");
      if (!buffer.getOffset())
        return buffer.emitOpError("has no offset");
      if (buffer.getSize() == 0 || !seen.insert(buffer).second)
        continue;
      for (plan::BufferOp lost : memory.claim(buffer)) {
        // All but scratch outlives the step.
        if (buffer.getSpace() != plan::Space::Scratch)
          return buffer.emitOpError("overlaps a buffer that is always live");
        overwritten.insert(lost);
      }
    }
    for (plan::BufferOp buffer : plan::getBuffers(&op))
      if (overwritten.contains(buffer))
        return op.emitOpError("uses a buffer that another has overwritten");
  }
  return success();
}

LogicalResult compiler::verifyMemory(ModuleOp module,
                                     const PassOptions &options) {
  if (options.sizedSequences)
    return success();
  for (auto entry : module.getOps<plan::EntryOp>())
    if (failed(verifyEntry(entry)))
      return failure();
  return success();
}
