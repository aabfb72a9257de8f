// The kernel dialect's attributes and types.

#include "dialects/kernel/Kernel.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/IR/DialectImplementation.h>

using namespace mlir;
using namespace llmc::kernel;

static ParseResult parseGrouped(AsmParser &parser, bool &grouped) {
  grouped = succeeded(parser.parseOptionalComma());
  return grouped ? parser.parseKeyword("grouped") : ParseResult::success();
}

static void printGrouped(AsmPrinter &printer, bool grouped) {
  if (grouped)
    printer << ", grouped";
}

#include "dialects/kernel/Dialect.cpp.inc"
#include "dialects/kernel/Enums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/kernel/Attributes.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/kernel/Types.cpp.inc"

void KernelDialect::initialize() {
  addAttributes<LayoutAttr, ScheduleAttr>();
  addTypes<BlocksType, CacheType, PartialsType, RoutesType>();
  addOperations<
#define GET_OP_LIST
#include "dialects/kernel/Ops.cpp.inc"
      >();
}

LogicalResult BlocksType::verify(function_ref<InFlightDiagnostic()> emitError,
                                 int64_t, Type code) {
  if (!code.isSignlessInteger(8) && !code.isF16() && !code.isF32())
    return emitError() << "blocks hold i8, f16 or f32, not " << code;
  return success();
}

LogicalResult CacheType::verify(function_ref<InFlightDiagnostic()> emitError,
                                CacheRole role, int64_t, int64_t, int64_t,
                                int64_t, int64_t, int64_t bits) {
  if (bits != 16 && bits != 8 && (bits != 4 || role == CacheRole::Keys))
    return emitError() << "a cache has 16 or 8 bits, or 4 for values";
  return success();
}

LogicalResult ScheduleAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                   Family, int64_t tokens, int64_t columns,
                                   int64_t tiles, int64_t resident,
                                   int64_t waves, int64_t depth,
                                   int64_t stages) {
  if (std::min({tokens, columns, tiles}) < 1 ||
      std::min({resident, waves, depth, stages}) < 0)
    return emitError()
           << "a schedule needs a tile of some size, and no negative number";
  return success();
}
