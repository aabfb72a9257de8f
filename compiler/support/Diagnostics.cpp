// Collects the diagnostics of one action.

#include "compiler/support/Diagnostics.h"

#include "compiler/support/Error.h"

#include <mlir/IR/Diagnostics.h>

namespace llmc::compiler {

void runOrThrow(mlir::MLIRContext &context,
                llvm::function_ref<mlir::LogicalResult()> action) {
  std::string message;
  mlir::ScopedDiagnosticHandler handler(
      &context, [&](mlir::Diagnostic &diagnostic) {
        if (!message.empty())
          return;
        if (auto at =
                mlir::dyn_cast<mlir::FileLineColLoc>(diagnostic.getLocation()))
          message = fmt::format("{}:{}:{}: ", at.getFilename().str(),
                                at.getLine(), at.getColumn());
        message += diagnostic.str();
      });
  if (mlir::failed(action()))
    fail("{}", message);
}

} // namespace llmc::compiler
