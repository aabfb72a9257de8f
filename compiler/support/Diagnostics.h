// Turns MLIR's diagnostics into an `Error`.

#pragma once

#include <mlir/IR/MLIRContext.h>

namespace llmc::compiler {

/// If `action` fails, throws its first diagnostic, with the place in a file.
void runOrThrow(mlir::MLIRContext &context,
                llvm::function_ref<llvm::LogicalResult()> action);

} // namespace llmc::compiler
