// An op has the rows of its operands, unless it selects, routes or receives
// them.

#include "compiler/passes/Domains.h"

using namespace mlir;
using namespace llmc;

compiler::Domains::Domains(Block &graph) {
  for (Operation &op : graph) {
    Rows own;
    for (Value operand : op.getOperands()) {
      Rows theirs = rows.lookup(operand.getDefiningOp());
      if (auto routes = dyn_cast<kernel::RoutesType>(operand.getType()))
        theirs.fanout = routes.getTop();
      own = {std::max(own.domain, theirs.domain),
             std::max(own.fanout, theirs.fanout)};
    }
    if (isa<kernel::SelectOp>(op))
      own.domain = kernel::Domain::LogitRows;
    if (auto receive = dyn_cast<kernel::ReceiveOp>(op))
      own.domain = receive.getDomain();
    if (isa<kernel::GroupOp, kernel::CombineOp>(op))
      own.fanout = 1;
    rows[&op] = own;
  }
}
