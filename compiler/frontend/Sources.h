// The three things that `importModel` reads, and what their importers share.

#pragma once

#include "compiler/frontend/Import.h"

namespace llmc::compiler {

struct ImportOptions {
  bool randomWeights;
  std::optional<double> ropeScale;
  /// As for `importShapes`.
  bool shapesOnly = false;
};

// Each takes an absolute path and throws `Error`.

ImportedModel importHuggingFace(mlir::MLIRContext &context,
                                const std::filesystem::path &configFile,
                                const ImportOptions &options);
ImportedModel importGguf(mlir::MLIRContext &context,
                         const std::filesystem::path &file,
                         const ImportOptions &options);
ImportedModel importMlir(mlir::MLIRContext &context,
                         const std::filesystem::path &file, bool randomWeights);

/// `path` made absolute. A link to a file keeps its own name and folder, which
/// in the Hub's cache are the meaningful ones. Throws if it does not exist.
std::filesystem::path resolve(const std::filesystem::path &path);

/// Whether `path` ends in `extension`, in either case.
bool hasExtension(const std::filesystem::path &path, llvm::StringRef extension);

} // namespace llmc::compiler
