// The weights of 32 output columns, as matvec and matmul read them on a CPU.

#pragma once

#include "compiler/codegen/cpu/Kernels.h"

namespace llmc::compiler::cpu {

/// A tile from each stream. Those lie at constant distances from the first, so
/// a loop needs one pointer for the codes and one for each factor.
class Panel {
public:
  Panel(const Frame &frame, kernel::ProductOp op, Tile tile);

  Record getRecord(Expr stream, Expr block) const;
  Factors getFactors(Expr stream, Expr column) const;
  /// One of the layout's factors alone.
  Expr getFactor(size_t index, Expr stream, Expr column) const;

  /// Both are of a block's group of columns from `first` on, as in `Dots`.
  llvm::SmallVector<int64_t, 8> listQuads(int64_t first) const;
  Dots describeDots(int64_t count, int64_t first, Dots::Operand getWeights,
                    Dots::Operand getInputs, bool sharesInputs) const;

  /// Both fetch what will be needed some time after this block: one of several
  /// parts of a stream's codes, and one factor of all streams.
  void prefetchCodes(Expr stream, Expr block, Expr part = 0,
                     int64_t parts = 1) const;
  void prefetchFactor(const WeightLayout::FactorPlane &plane, Expr block) const;

  const WeightReader reader;
  const WeightLayout layout;

private:
  Expr firstTile;
};

} // namespace llmc::compiler::cpu
