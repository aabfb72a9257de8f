// What each stored type is as an `#llm.quant`, and where its fields lie.

#pragma once

#include "compiler/frontend/Weights.h"
#include "compiler/frontend/containers/Checkpoint.h"

namespace llmc::compiler {

/// Throws `Error` if no format is known for the tensor's type.
llm::QuantAttr getStoredFormat(mlir::MLIRContext *context,
                               const StoredTensor &tensor);

/// Reads the rows of a matrix in its stored format, which loses nothing.
std::unique_ptr<MatrixReader> readStored(mlir::MLIRContext *context,
                                         const StoredTensor &tensor);

/// Reads the columns of a float matrix as rows.
std::unique_ptr<MatrixReader> readTransposed(const StoredTensor &tensor);

} // namespace llmc::compiler
