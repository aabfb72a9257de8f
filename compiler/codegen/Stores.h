// Emits the store of a chunk of floats, in the form that its type asks for.

#pragma once

#include "compiler/codegen/Frame.h"

namespace llmc::compiler {

/// `width` adjacent columns of one row; `column` is a multiple of `width`.
struct Chunk {
  Expr token, column;
  int64_t width;
  /// Whether this thread is the one to store it.
  Expr active;

  /// Zeroes the lanes of `values` that lie beyond the row's last column.
  Expr dropSurplus(Expr values, int64_t columns) const;
};

/// `output` is rows, the result of `kernel.quantize`, or an f16 cache.
void storeChunk(const Frame &frame, const Team &team, mlir::Value output,
                Chunk chunk, Expr values);

} // namespace llmc::compiler
