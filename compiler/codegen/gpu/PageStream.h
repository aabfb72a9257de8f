// Brings the pages of a task's key head into shared memory, ahead of their use.

#pragma once

#include "compiler/codegen/Attention.h"
#include "compiler/codegen/gpu/WaveAttention.h"

namespace llmc::compiler::gpu {

/// With asynchronous copies, pages take turns in the schedule's `stages`
/// buffers and cost one barrier each. Without, there is one buffer, and the
/// next page waits in registers. Quantized pages always go that way, and
/// become f16 as they leave the registers.
class PageStream {
public:
  static int64_t getStageBytes(int64_t headSize) {
    return 2 * CacheLayout::padHead(headSize) * kernel::pageTokens *
           CacheLayout::halfBytes;
  }
  static bool copiesAsync(const GpuLimits &limits, kernel::AttendOp op) {
    return limits.copiesAsync && !op.getKeys().getType().isQuantized() &&
           !op.getValues().getType().isQuantized();
  }

  /// Asks for the first pages. Of several buffers, the last is free for other
  /// use until `forEachPage`.
  PageStream(Frame &frame, const ThreadBlock &block, const AttentionTask &task,
             Expr buffers);

  /// The values of tokens past the task's last are zero.
  void forEachPage(llvm::function_ref<void(Expr page, SharedMatrix keys,
                                           SharedMatrix values)>
                       body);

private:
  /// The keys or the values. A piece is `SharedMatrix::unit` elements of a
  /// line, or of two lines that share their bytes.
  struct Half {
    Half(mlir::Value cache, int64_t offset);

    mlir::Value cache;
    CacheLayout layout;
    /// Where it starts in a buffer.
    int64_t offset;
    int64_t pieceBytes, pieces;
    /// This thread's pieces of the next page, and its word of their scales.
    std::vector<Variable> waiting;
    std::optional<Variable> waitingScales;
    /// The scales in shared memory.
    Expr scales;
  };

  Expr getBuffer(Expr page) const;
  /// Visits this thread's pieces.
  void forEachPiece(const Half &half,
                    llvm::function_ref<void(Expr piece)> body) const;
  void forOwnScales(const Half &half,
                    llvm::function_ref<void(Expr offset)> body) const;
  void request(Expr page);
  void receive();
  void deliver(const Half &half, Expr piece, Expr words) const;
  void clearUnwritten(Expr values, Expr written) const;

  const ThreadBlock &block;
  const AttentionTask &task;
  const Expr buffers;
  const int64_t stages, dimensions, stageBytes;
  /// The pages that are asked for before their turn.
  const int64_t ahead;
  const bool isAsync;
  std::array<Half, 2> halves;
};

} // namespace llmc::compiler::gpu
