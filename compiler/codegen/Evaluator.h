// Emits the ops that fusion has gathered, a chunk of columns at a time. Every
// prologue, epilogue and rowwise kernel of every device comes from here.

#pragma once

#include "compiler/codegen/Stores.h"

namespace llmc::compiler {

/// The accumulators at a place in a tile: a vector of `chunk` floats for each
/// product of the segment, or for its attention.
using ReadAccumulators =
    llvm::function_ref<Exprs(Expr token, Expr column, int64_t chunk)>;

/// Finishes and stores a tile of `columns` columns.
void emitEpilogue(const Frame &frame, const Team &team,
                  kernel::SegmentOp segment, Tile tile, int64_t columns,
                  ReadAccumulators read);

/// Computes the products' input for the step's only token, and stores it
/// wherever the frame says that it lies.
void emitPrologue(const Frame &frame, const Team &team);

/// The whole of a rowwise kernel.
void emitRowwise(Frame &frame, const Team &team);

/// The columns that a rowwise kernel's tile must be a multiple of: the span of
/// its norms, or 0 if it has none.
int64_t getNormSpan(mlir::Block &ops);

} // namespace llmc::compiler
