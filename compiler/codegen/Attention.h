// What attention does alike on every device: finding a task's queries and
// pages, and merging splits.

#pragma once

#include "compiler/codegen/Frame.h"

namespace llmc::compiler {

/// The score of a key that a query may not see. It is finite, so that the
/// difference of two is no NaN.
inline constexpr double maskedScore = -1e38;

inline constexpr int64_t halfNan = 0x7e00;

/// The bits of `values` as f16. One that is too large becomes NaN, which
/// reaches the logits; an infinity could pass for a masked score.
Expr roundForAttention(const Traits &traits, Expr values);

/// `count` floats of the head at `start`, from a multiple of `count` on.
/// Surplus dimensions are zero.
Expr loadFromHead(Expr start, int64_t headSize, Expr dimension, int64_t count);

/// The place of one head of one token in a cache.
class CacheSlot {
public:
  CacheSlot(const Frame &frame, kernel::AppendOp op, Expr slot, Expr head);

  /// `elements` are as the cache holds them, and start at a multiple of their
  /// number.
  void storeElements(Expr elements, Expr dimension) const;
  void storeScale(Expr bits) const;

private:
  CacheLayout layout;
  Expr start, token;
};

/// Adjacent tokens of one sequence, adjacent query heads, and a
/// stretch of pages. The schedule's `columns` give the heads. Its `tiles` count
/// the groups of heads once for each part: a split in decode, and `tokens`
/// tokens of a query tile in prefill.
class AttentionTask {
public:
  explicit AttentionTask(const Frame &frame);

  /// The first key head's matrix in the sequence's page number `index`.
  Expr getHead(mlir::Value cache, Expr index) const;

  /// `count` elements of a query, scaled so that scores are powers of two.
  /// Surplus dimensions are zero, and surplus tokens repeat the last.
  Expr loadQuery(Expr token, Expr head, Expr dimension, int64_t count) const;

  /// Does to a loaded query what was done to the keys; see `spreadOutliers`.
  Expr matchKeys(const Team &team, Expr query, Expr dimension) const;

  /// Whether the page from position `start` on needs `finishScores`. Most are
  /// seen whole by every query.
  Expr needsFinish(Expr start) const;
  /// The scores of keys that lie `distance` tokens before their query: capped,
  /// or `maskedScore` where the query does not see them.
  Expr finishScores(Expr scores, Expr distance) const;

  /// Decode leaves each head's weighted values at this address, and then stores
  /// its largest score and the sum of its weights.
  Expr getPartialsAddress(Expr head) const;
  void storeSoftmax(Expr head, Expr largest, Expr sum) const;

  mutable kernel::AttendOp op;
  const int64_t heads, headSize;
  /// False for a part that a short sequence or tile does not reach.
  Expr hasWork;
  Tile tile;
  Expr firstPosition, lastPosition;
  Expr firstPage, endPage;

private:
  const Frame &frame;
  Expr firstHead, part, pageList;
};

/// The result of `op` at `width` adjacent columns of one head.
Expr mergeSplits(const Frame &frame, kernel::MergeOp op, Expr token,
                 Expr column, int64_t width);

} // namespace llmc::compiler
