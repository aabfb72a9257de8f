// Chooses an importer by what a path names.

#include "compiler/frontend/Sources.h"
#include "compiler/support/Error.h"

namespace fs = std::filesystem;

namespace llmc::compiler {

fs::path resolve(const fs::path &path) {
  std::error_code error;
  fs::path target = fs::canonical(path, error);
  if (error)
    fail("cannot open {}: {}", path.string(), error.message());
  if (fs::is_directory(target))
    return target;
  return fs::canonical(fs::absolute(path).parent_path()) / path.filename();
}

bool hasExtension(const fs::path &path, llvm::StringRef extension) {
  return extension.equals_insensitive(path.extension().string());
}

static ImportedModel importPath(mlir::MLIRContext &context,
                                const fs::path &path,
                                const ImportOptions &options) {
  context.loadDialect<llm::LlmDialect>();
  if (fs::is_directory(path)) {
    std::error_code ignored;
    if (!fs::exists(path / "config.json", ignored))
      fail("{} has no config.json. Name a Hugging Face model's folder, a .gguf "
           "file or a .mlir file",
           path.string());
    return importHuggingFace(context, path / "config.json", options);
  }
  if (hasExtension(path, ".json"))
    return importHuggingFace(context, path, options);
  if (hasExtension(path, ".gguf"))
    return importGguf(context, path, options);
  if (hasExtension(path, ".mlir")) {
    if (options.ropeScale)
      fail("--rope-scale does not apply to a .mlir file. Divide the "
           "frequencies of its llm.rope ops, and raise its context");
    return importMlir(context, path,
                      options.randomWeights || options.shapesOnly);
  }
  fail("{} is not a model. Name the folder that holds config.json and the "
       "weights, a .gguf file or a .mlir file",
       path.string());
}

static void noteSurplusTokens(ImportedModel &model) {
  model.module->walk([&](llm::EmbedOp embed) {
    int64_t rows = embed.getTable().getType().getRows();
    if (embed.getIndices().getDefiningOp<llm::InputOp>().getKind() ==
            llm::InputKind::Tokens &&
        rows < model.text.tokenCount)
      model.notes.push_back(fmt::format(
          "the tokenizer has {} tokens, but the model's embedding has {} rows, "
          "so a prompt that holds one of the others will be refused",
          model.text.tokenCount, rows));
  });
}

ImportedModel importModel(mlir::MLIRContext &context, const fs::path &path,
                          bool randomWeights, std::optional<double> ropeScale) {
  ImportedModel model =
      importPath(context, resolve(path), {randomWeights, ropeScale});
  llvm::append_range(model.files, model.text.files);
  llvm::append_range(model.notes, model.text.notes);
  noteSurplusTokens(model);
  return model;
}

ImportedModel importShapes(mlir::MLIRContext &context, const fs::path &path,
                           bool randomWeights,
                           std::optional<double> ropeScale) {
  return importPath(context, resolve(path),
                    {randomWeights, ropeScale, /*shapesOnly=*/true});
}

} // namespace llmc::compiler
