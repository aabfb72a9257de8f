// The plan dialect: buffers and launches.

#pragma once

#include "dialects/kernel/Kernel.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/IR/SymbolTable.h>

#include "dialects/plan/Dialect.h.inc"
#include "dialects/plan/Enums.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/plan/Types.h.inc"
#define GET_OP_CLASSES
#include "dialects/plan/Ops.h.inc"

namespace llmc::plan {

/// The buffers that a launch or a transfer uses; none for other ops.
inline auto getBuffers(mlir::Operation *op) {
  auto makers = llvm::map_range(op->getOperands(), [](mlir::Value operand) {
    return operand.getDefiningOp<BufferOp>();
  });
  return llvm::filter_to_vector<8>(
      makers, [](BufferOp buffer) { return buffer != nullptr; });
}

} // namespace llmc::plan
