// What a compile may write over.

#include "compiler/artifact/OutputFile.h"

#include "compiler/support/Error.h"
#include "runtime/schema/Format.h"

using namespace llmc;
using namespace llmc::compiler;
namespace fs = std::filesystem;

static fs::path checkDestination(const fs::path &path, OutputFile::Kind kind,
                                 llvm::ArrayRef<fs::path> inputs) {
  // If it cannot be looked at, opening it will say why.
  if (std::error_code error; !fs::exists(path, error))
    return path;
  std::string name = path;
  if (fs::is_directory(path))
    fail("{} is a folder; name a file with -o", name);
  for (const fs::path &input : inputs)
    if (std::error_code error; fs::equivalent(path, input, error))
      fail("{} is an input of this compile; name another output with -o", name);
  if (kind == OutputFile::Kind::Text)
    fail("{} exists, and --emit replaces no file; name another with -o, or "
         "leave -o out and redirect the output",
         name);
  if (!support::startsWith(path, {schema::magic.data(), schema::magic.size()}))
    fail("{} exists and is not an llmc artifact, so it is not replaced; name "
         "another output with -o",
         name);
  return path;
}

OutputFile::OutputFile(const fs::path &path, Kind kind,
                       llvm::ArrayRef<fs::path> inputs)
    : support::OutputFile(checkDestination(path, kind, inputs)) {}
