// Tells what the rows of each op stand for: tokens, logit rows, or the choices
// of experts that those have made.

#pragma once

#include "dialects/kernel/Kernel.h"

namespace llmc::compiler {

/// Knows the ops that `graph` has when it is made; there must be no kernels
/// yet.
class Domains {
public:
  explicit Domains(mlir::Block &graph);

  kernel::Domain get(mlir::Operation *op) const {
    return rows.lookup(op).domain;
  }
  /// As in `kernel.fused`.
  int64_t getFanout(mlir::Operation *op) const {
    return rows.lookup(op).fanout;
  }

private:
  struct Rows {
    kernel::Domain domain = kernel::Domain::Tokens;
    int64_t fanout = 1;
  };

  llvm::DenseMap<mlir::Operation *, Rows> rows;
};

} // namespace llmc::compiler
