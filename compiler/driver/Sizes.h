// The exact memory of a model's devices, found without generating code.

#pragma once

#include "compiler/driver/Compile.h"
#include "compiler/driver/MemoryPlan.h"
#include "runtime/schema/artifact_generated.h"

#include <mlir/IR/BuiltinOps.h>

#include <map>

namespace llmc::compiler {

/// The plans that an artifact would hold, for the runtime's own code to size.
class Sizes {
public:
  /// Lowers a copy of `graph`, which has been through `Phase::Llm`, for each of
  /// the options' targets. Throws `Error`.
  Sizes(mlir::ModuleOp graph, const schema::ModelT &model,
        const CompileOptions &options);

  /// For each slot, the most that any target allocates there.
  std::vector<DeviceUse> measure(uint32_t context) const;

private:
  flatbuffers::DetachedBuffer header;
  /// By target and slot.
  std::map<std::pair<std::string, uint32_t>, uint64_t> weightBytes;
  MeasureProgram measureProgram;
  int64_t slots;
};

} // namespace llmc::compiler
