// A file for handing data to a program, removed with its object.

#pragma once

#include <llvm/ADT/SmallString.h>

namespace llmc::compiler {

/// Members throw `Error`.
class TemporaryFile {
public:
  explicit TemporaryFile(llvm::StringRef extension,
                         llvm::StringRef contents = {});
  TemporaryFile(const TemporaryFile &) = delete;
  ~TemporaryFile();

  const char *getPath() const { return path.c_str(); }
  std::string read() const;

private:
  std::string path;
};

} // namespace llmc::compiler
