// What an artifact says of its model, whatever the target.

#pragma once

#include "compiler/driver/Compile.h"
#include "compiler/frontend/Import.h"

namespace llmc::compiler {

/// Long enough for most uses, with a cache that is small beside the weights.
inline constexpr uint32_t usualContext = 4096;

/// Such as "int8"; empty for a graph with no attention.
std::string nameCacheFormats(llm::ModelOp graph);

/// Throws `Error` for a context that the model was not trained for.
std::unique_ptr<schema::ModelT> describeModel(const ImportedModel &model,
                                              const CompileOptions &options);

} // namespace llmc::compiler
