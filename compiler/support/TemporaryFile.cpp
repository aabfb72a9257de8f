// Makes, reads and removes temporary files.

#include "compiler/support/TemporaryFile.h"

#include "compiler/support/Error.h"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Signals.h>
#include <llvm/Support/raw_ostream.h>

using namespace llmc::compiler;

TemporaryFile::TemporaryFile(llvm::StringRef extension,
                             llvm::StringRef contents) {
  int descriptor = -1;
  llvm::SmallString<128> name;
  std::error_code error =
      llvm::sys::fs::createTemporaryFile("llmc", extension, descriptor, name);
  if (!error) {
    llvm::raw_fd_ostream stream(descriptor, /*shouldClose=*/true);
    stream << contents;
    stream.close();
    error = stream.error();
    stream.clear_error();
    if (error)
      std::remove(name.c_str());
  }
  if (error)
    fail("cannot write a temporary file: {}; set TMPDIR to a folder with room",
         error.message());
  path = name.str();
  llvm::sys::RemoveFileOnSignal(path);
}

TemporaryFile::~TemporaryFile() {
  std::remove(getPath());
  llvm::sys::DontRemoveFileOnSignal(path);
}

std::string TemporaryFile::read() const {
  auto buffer = llvm::MemoryBuffer::getFile(path);
  if (!buffer)
    fail("cannot read {}: {}", path, buffer.getError().message());
  return (*buffer)->getBuffer().str();
}
