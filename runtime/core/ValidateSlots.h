// Checks that a plan's slots agree, and that their messages all arrive.

#pragma once

#include "runtime/schema/artifact_generated.h"

namespace llmc::runtime {

/// Part of `validate`, once each program has passed on its own.
void validateSlots(const schema::Plan &plan);

} // namespace llmc::runtime
