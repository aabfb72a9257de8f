// Widens stored floats to f32.

#pragma once

#include "compiler/frontend/containers/Checkpoint.h"

namespace llmc::compiler {

/// Whether `type` is F32, F16 or BF16.
bool isFloat(StoredType type);

/// Fills `result` from as many elements of a float `type`.
void widen(StoredType type, const uint8_t *elements, std::span<float> result);

} // namespace llmc::compiler
