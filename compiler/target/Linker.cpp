// Calls lld as a library.

#include "compiler/target/Linker.h"

#include "compiler/support/Error.h"
#include "compiler/support/TemporaryFile.h"

#include <lld/Common/Driver.h>

#include <mutex>

LLD_HAS_DRIVER(elf)

using namespace llmc;

std::shared_mutex &compiler::getLlvmOptionsMutex() {
  static std::shared_mutex mutex;
  return mutex;
}

std::string compiler::linkSharedObject(llvm::StringRef object,
                                       llvm::StringRef script) {
  TemporaryFile input("o", object), commands("lds", script), output("so");
  std::vector<const char *> arguments = {
      "ld.lld",        "-shared", "--no-undefined", "--threads=1",
      input.getPath(), "-o",      output.getPath()};
  if (!script.empty())
    arguments.insert(arguments.end(), {"-T", commands.getPath()});

  std::string messages;
  llvm::raw_string_ostream stream(messages);
  std::unique_lock lock(getLlvmOptionsMutex());
  if (lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}})
          .retCode)
    fail("cannot link the kernels: {}", messages);
  return output.read();
}
