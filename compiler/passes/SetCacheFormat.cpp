// Applies `--kv` to every attention op.

#include "compiler/passes/Passes.h"

using namespace mlir;
using namespace llmc;

LogicalResult compiler::setCacheFormat(ModuleOp module,
                                       const PassOptions &options) {
  if (std::optional<llm::CacheFormat> format = options.cacheFormat)
    module.walk([&](llm::AttentionOp op) { op.setCache(*format); });
  return success();
}
