// The plan dialect: buffers and launches.

#pragma once

#include "dialects/kernel/Kernel.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/IR/SymbolTable.h>

#include "dialects/plan/Dialect.h.inc"
#include "dialects/plan/Enums.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/plan/Types.h.inc"
#define GET_OP_CLASSES
#include "dialects/plan/Ops.h.inc"
