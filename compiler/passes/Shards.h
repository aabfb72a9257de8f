// Decides which columns of a layer's values each rank of a stage computes.

#pragma once

#include "dialects/llm/Llm.h"

namespace llmc::compiler {

struct Columns {
  int64_t begin, end;

  int64_t size() const { return end - begin; }
};

/// How the ranks share a product, or a mixture.
///
/// The ops between two products mostly treat heads or columns apart: gate, up
/// and the activation before `down`; Q, K, V, RoPE and attention before the
/// output projection. Such a *block* starts at products of whole rows, and only
/// the last product uses it. So a rank can run a slice of it with no messages.
struct Shards {
  /// The ops of the block, with any permutation after it, and its last value. A
  /// head may have no block.
  llvm::SmallVector<mlir::Operation *> block;
  mlir::Value last;
  /// For each rank, its columns of `last`. They may be none.
  llvm::SmallVector<Columns> inputs;
  /// Empty if each rank multiplies its own inputs, and the results are added
  /// up. Otherwise the ranks gather the whole input, and each computes these
  /// outputs. That takes twice the messages, but cuts no row of the matrix.
  llvm::SmallVector<Columns> outputs;
};

/// Nothing if every rank must compute all of `op`. `shares` has a weight for
/// each rank.
std::optional<Shards> shard(mlir::Operation *op, bool isHead,
                            llvm::ArrayRef<double> shares);

/// The columns of keys and values that these columns of queries meet.
Columns getKeyColumns(llm::AttentionOp attention, Columns queries);

} // namespace llmc::compiler
