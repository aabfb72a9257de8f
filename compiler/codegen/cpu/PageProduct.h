// The inner loops of attention on a CPU: a few rows of floats times one head of
// a page.

#pragma once

#include "compiler/codegen/cpu/Kernels.h"

namespace llmc::compiler::cpu {

/// A lane is a line of the page: a token of the keys, or a dimension of the
/// values. Codes are widened as they are loaded, and each serves all the rows.
/// Their scales are left to the caller.
struct PageProduct {
  /// So many rows, of two vectors each, fill the registers.
  static constexpr int64_t mostRows = 6;

  /// f32 in local memory.
  struct Matrix {
    Expr at(Expr row, Expr column) const {
      return start + (row * columns + column) * 4;
    }
    Matrix from(Expr row) const { return {at(row, 0), columns}; }

    Expr start;
    int64_t columns;
  };

  /// Multiplies the first `depth` columns of `rows` rows of `input` by the
  /// page. Keys replace `output`, and values add to it.
  void emit(int64_t rows, Matrix input, Expr depth, Matrix output) const;

  /// The scale of each token, as f32.
  Expr loadScales() const;

  const CpuTraits &traits;
  CacheLayout layout;
  /// Pages lie where no prefetcher would guess. So a pass over `head` fetches
  /// the `upcoming` one, a line for each line that it reads.
  Expr head, upcoming;
};

} // namespace llmc::compiler::cpu
