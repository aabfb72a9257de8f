// One wave's share of flash attention, on matrix instructions.

#pragma once

#include "compiler/codegen/gpu/Accumulators.h"
#include "compiler/codegen/gpu/ThreadBlock.h"

#include <map>

namespace llmc::compiler::gpu {

/// An f16 matrix in shared memory, in the order of a head of the cache. Eight
/// adjacent lines of one unit fill the banks, so operands load with no
/// conflict.
struct SharedMatrix {
  static constexpr int64_t unit = Transfer::pieceBytes / 2;

  Expr getAddress(Expr line, Expr depth) const {
    return start + CacheLayout::getIndex(line, depth, lines, unit) *
                       CacheLayout::halfBytes;
  }
  /// The part from this line and this depth, a multiple of `unit`, on.
  SharedMatrix from(Expr line, Expr depth) const {
    return {getAddress(line, depth), lines};
  }

  Expr start;
  int64_t lines;
};

/// Keeps the outputs and the online softmax of `queries` queries in registers.
///
/// Queries go to the side of the instruction on which a lane has the same ones
/// in the operand and in the result: A of `mma.sync`, B of WMMA. So the weights
/// pass from the first product to the second in registers.
class WaveAttention {
public:
  /// Also the step of keys and of dimensions.
  static constexpr int64_t queries = 16;

  /// The wave takes `keys` keys at a time, and `width` of the outputs'
  /// dimensions.
  WaveAttention(const ThreadBlock &block, int64_t dimensions, int64_t keys,
                int64_t width);

  /// Whether queries of this size are few enough registers to stay in them.
  static bool keepsQueries(const GpuTraits &traits, int64_t dimensions);
  /// Queries past the first `count` repeat the last.
  void setQueries(SharedMatrix matrix, int64_t count);

  /// A row for each query and a column for each key.
  Accumulators score(SharedMatrix keys) const;
  /// `values` has a line for each of the wave's dimensions.
  void accumulate(Accumulators &scores, SharedMatrix values);

  /// The weighted values, not yet divided by the sum of the weights.
  Accumulators &getOutputs() { return outputs; }
  /// Visits each of this lane's queries; one of the lanes that have it `owns`
  /// it.
  void forEachSoftmax(
      llvm::function_ref<void(Expr query, Expr largest, Expr sum, Expr owns)>
          body) const;

private:
  /// The sum is over this lane's keys.
  struct Softmax {
    Variable largest, sum;
  };

  Exprs loadQueries(int64_t depth) const;
  void multiply(Accumulators &sums, llvm::ArrayRef<Expr> rows,
                SharedMatrix columns, int64_t depth) const;
  Expr combineKeys(Expr value, Combine combine) const;
  void weigh(Accumulators &scores);
  Exprs toOperand(Accumulators &weights, int64_t firstKey) const;

  const ThreadBlock &block;
  /// With queries as its rows: the device's own, or that transposed.
  const MatrixInstruction instruction;
  const int64_t dimensions, keys;
  SharedMatrix queryMatrix = {};
  int64_t queryCount = 0;
  llvm::SmallVector<Exprs> keptQueries;
  Accumulators outputs;
  /// By the query's offset in the accumulators' rows.
  std::map<int64_t, Softmax> softmaxes;
};

} // namespace llmc::compiler::gpu
