// Links an object file with lld, in this process.

#pragma once

#include <llvm/ADT/StringRef.h>

#include <shared_mutex>

namespace llmc::compiler {

/// A shared object made of `object` alone, by the linker script `script` if it
/// is not empty. An undefined symbol is an `Error`.
std::string linkSharedObject(llvm::StringRef object,
                             llvm::StringRef script = {});

/// lld resets LLVM's global options. Whoever runs LLVM's passes while another
/// thread may link holds this, shared.
std::shared_mutex &getLlvmOptionsMutex();

} // namespace llmc::compiler
