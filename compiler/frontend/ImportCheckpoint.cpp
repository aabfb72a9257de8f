// Imports a Hugging Face folder or a GGUF file through its model family.

#include "compiler/frontend/CheckpointWeights.h"
#include "compiler/frontend/Sources.h"
#include "compiler/frontend/families/Family.h"
#include "compiler/support/Diagnostics.h"
#include "compiler/support/Error.h"
#include "compiler/support/Json.h"

#include <llvm/Support/Regex.h>
#include <mlir/IR/Verifier.h>

namespace fs = std::filesystem;
using namespace mlir;

namespace llmc::compiler {
namespace {

/// A snapshot in the Hub's cache is .../models--owner--repo/snapshots/HASH.
std::string getFolderName(const fs::path &folder) {
  std::string repository = folder.parent_path().parent_path().filename();
  StringRef rest = repository;
  if (folder.parent_path().filename() != "snapshots" ||
      !rest.consume_front("models--"))
    return folder.filename();
  return llvm::join(llvm::split(rest, "--"), "/");
}

std::string getGgufName(const fs::path &file) {
  return llvm::Regex("-[0-9]{5}-of-[0-9]{5}$").sub("", file.stem().string());
}

/// transformers loads the file or index that `transformers_weights` names.
void refuseOtherWeights(Config &config, const fs::path &folder,
                        const Checkpoint &checkpoint) {
  Name key = {"transformers_weights"};
  const fs::path &opened = checkpoint.getFiles().front();
  if ((folder / config.getString(key, opened)).lexically_normal() != opened)
    config.refuse(key, fmt::format("llmc would read {}. Keep only the weights "
                                   "that you mean in the folder, under their "
                                   "usual name, and remove the setting",
                                   opened.filename().string()));
}

bool hasSafetensors(const fs::path &folder) {
  std::error_code ignored;
  return llvm::any_of(
      fs::directory_iterator(folder, ignored),
      [](const fs::path &file) { return hasExtension(file, ".safetensors"); });
}

llm::QuantAttr getConfiguredFormat(MLIRContext &context, Config &config) {
  Builder builder(&context);
  const std::map<std::string, Type> types = {
      {"bfloat16", builder.getBF16Type()},
      {"float16", builder.getF16Type()},
      {"float32", builder.getF32Type()}};
  Name key = {config.find({"dtype"}) ? "dtype" : "torch_dtype"};
  auto type = types.find(config.getString(key, "float32"));
  if (type == types.end())
    config.refuse(key, "llmc implements only bfloat16, float16 and float32");
  return llm::QuantAttr::get(type->second);
}

/// Without a `checkpoint`, matrices take the config's type.
ImportedModel buildGraph(MLIRContext &context, const std::string &name,
                         const Family &family, Config &config,
                         const Checkpoint *checkpoint,
                         const QuantSettings &settings,
                         std::optional<double> ropeScale) {
  ImportedModel result{.module = ModuleOp::create(UnknownLoc::get(&context))};
  auto builder = OpBuilder::atBlockEnd(result.module->getBody());
  auto model = llm::ModelOp::create(builder, builder.getUnknownLoc(), name,
                                    /*context_length=*/1, StringAttr());
  ModelTensors tensors =
      checkpoint ? ModelTensors(*checkpoint, settings)
                 : ModelTensors(getConfiguredFormat(context, config), settings);
  buildFamily(family, model, config, tensors, ropeScale);
  tensors.refuseUnused();
  runOrThrow(context, [&] { return verify(model); });
  if (checkpoint)
    result.files = checkpoint->getFiles();
  llvm::append_range(result.files, settings.files);
  llvm::append_range(result.notes, tensors.getNotes());
  return result;
}

void attachWeights(ImportedModel &result, Checkpoint checkpoint,
                   QuantSettings settings, const fs::path &path) {
  cast<llm::ModelOp>(result.module->front()).setCheckpoint(path.string());
  result.weights = makeWeights(std::move(checkpoint), std::move(settings));
}

} // namespace

ImportedModel importHuggingFace(MLIRContext &context,
                                const fs::path &configFile,
                                const ImportOptions &options) {
  fs::path folder = configFile.parent_path();
  Config config = Config::fromHuggingFace(readJson(configFile), configFile);
  const Family &family = findFamily(config.getString({"model_type"}),
                                    /*isGguf=*/false, configFile.string());
  QuantSettings settings = readQuantSettings(configFile);

  std::optional<Checkpoint> checkpoint;
  std::optional<std::string> obstacle;
  try {
    if (!options.randomWeights)
      checkpoint = openSafetensors(folder);
  } catch (const Error &error) {
    if (!options.shapesOnly)
      throw;
    obstacle = error.what();
  }
  if (checkpoint)
    refuseOtherWeights(config, folder, *checkpoint);
  ImportedModel result = buildGraph(context, getFolderName(folder), family,
                                    config, checkpoint ? &*checkpoint : nullptr,
                                    settings, options.ropeScale);
  if (obstacle)
    result.notes.push_back(
        "the weights' formats are taken from the config: " +
        (hasSafetensors(folder) ? *obstacle : "no weights are here"));
  if (options.shapesOnly)
    return result;
  if (checkpoint)
    attachWeights(result, std::move(*checkpoint), std::move(settings), folder);
  result.files.push_back(configFile);
  result.text = importTextFromFolder(folder);
  return result;
}

ImportedModel importGguf(MLIRContext &context, const fs::path &file,
                         const ImportOptions &options) {
  auto [checkpoint, metadata] = openGguf(file);
  std::string architecture = Config::fromGguf(metadata, "general", file)
                                 .getString({.gguf = "architecture"});
  const Family &family =
      findFamily(architecture, /*isGguf=*/true, file.string());
  Config config = Config::fromGguf(metadata, architecture, file);
  ImportedModel result = buildGraph(context, getGgufName(file), family, config,
                                    &checkpoint, {}, options.ropeScale);
  // Unlike config.json, these keys hold only what decides the output.
  config.refuseUnread();

  if (options.shapesOnly)
    return result;
  if (!options.randomWeights)
    attachWeights(result, std::move(checkpoint), {}, file);
  result.text = importTextFromGguf(metadata);
  return result;
}

} // namespace llmc::compiler
