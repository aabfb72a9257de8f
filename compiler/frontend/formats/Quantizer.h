// Quantizes float weights as they are read.

#pragma once

#include "compiler/frontend/Weights.h"
#include "compiler/frontend/containers/Checkpoint.h"

namespace llmc::compiler {

/// Whether `format` is si4 or si8 codes with one f16 or f32 scale for each
/// group of columns of a row.
bool canQuantizeTo(llm::QuantAttr format);

/// `floats` gives the rows of `tensor`, whose type is a float.
std::unique_ptr<MatrixReader> quantize(std::unique_ptr<MatrixReader> floats,
                                       const StoredTensor &tensor,
                                       llm::QuantAttr format);

} // namespace llmc::compiler
