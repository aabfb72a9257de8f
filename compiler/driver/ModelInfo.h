// What an artifact says of its model, whatever the target.

#pragma once

#include "compiler/driver/Compile.h"
#include "compiler/frontend/Import.h"

namespace llmc::compiler {

/// Throws `Error` for a context that the model was not trained for.
std::unique_ptr<schema::ModelT> describeModel(const ImportedModel &model,
                                              const CompileOptions &options);

} // namespace llmc::compiler
