// Brings the pages of a task's key head into shared memory, ahead of their use.

#pragma once

#include "compiler/codegen/Attention.h"
#include "compiler/codegen/gpu/WaveAttention.h"

namespace llmc::compiler::gpu {

/// With asynchronous copies, pages take turns in `stages` buffers and cost one
/// barrier each. Without, there is one buffer, and the next page waits in
/// registers.
class PageStream {
public:
  static int64_t getStageBytes(int64_t headSize) {
    return 2 * CacheLayout::padHead(headSize) * kernel::pageTokens *
           CacheLayout::halfBytes;
  }

  /// Asks for the first pages. Of several buffers, the last is free for other
  /// use until `forEachPage`.
  PageStream(const ThreadBlock &block, const AttentionTask &task, Expr buffers,
             int64_t stages);

  /// The values of tokens past the task's last are zero.
  void forEachPage(llvm::function_ref<void(Expr page, SharedMatrix keys,
                                           SharedMatrix values)>
                       body);

private:
  Expr getBuffer(Expr page) const;
  /// Visits this thread's pieces of the keys or of the values.
  void forEachPiece(llvm::function_ref<void(Expr offset)> body) const;
  void request(Expr page);
  void receive();
  void clearUnwritten(Expr values, Expr written) const;

  const ThreadBlock &block;
  const AttentionTask &task;
  const Expr buffers;
  const int64_t stages, dimensions, headBytes;
  /// The pages that are asked for before their turn.
  const int64_t ahead;
  std::vector<Variable> waiting;
};

} // namespace llmc::compiler::gpu
