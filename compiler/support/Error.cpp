// Formats and throws compile errors.

#include "compiler/support/Error.h"

void llmc::compiler::throwError(fmt::string_view format,
                                fmt::format_args arguments) {
  throw Error(fmt::vformat(format, arguments));
}
