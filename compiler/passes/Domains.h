// Tells the ops that see every token from those that see only logit rows.

#pragma once

#include "dialects/kernel/Kernel.h"

namespace llmc::compiler {

/// Knows the ops that `entry` has when it is made; there must be no kernels
/// yet.
class Domains {
public:
  explicit Domains(kernel::EntryOp entry) {
    auto isSelected = [&](mlir::Value value) {
      return selected.contains(value.getDefiningOp());
    };
    for (mlir::Operation &op : entry.getOps())
      if (mlir::isa<kernel::SelectOp>(op) ||
          llvm::any_of(op.getOperands(), isSelected))
        selected.insert(&op);
  }

  kernel::Domain get(mlir::Operation *op) const {
    return selected.contains(op) ? kernel::Domain::LogitRows
                                 : kernel::Domain::Tokens;
  }

private:
  llvm::DenseSet<mlir::Operation *> selected;
};

} // namespace llmc::compiler
