// The exception that ends a compile with a message for the user.

#pragma once

#include <fmt/format.h>
#include <stdexcept>

namespace llmc::compiler {

/// Names what failed, why, and what to do. MLIR is not exception-safe, so
/// passes report diagnostics instead and never throw.
class Error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void throwError(fmt::string_view format,
                             fmt::format_args arguments);

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args &&...args) {
  throwError(format, fmt::make_format_args(args...));
}

} // namespace llmc::compiler
