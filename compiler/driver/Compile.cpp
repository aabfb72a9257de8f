// Imports, runs the phases for each target, and writes what was asked for.

#include "compiler/driver/Compile.h"

#include "compiler/artifact/Writer.h"
#include "compiler/driver/ModelInfo.h"
#include "compiler/driver/SaveTemps.h"
#include "compiler/hub/Hub.h"
#include "compiler/passes/Pipeline.h"
#include "compiler/support/Error.h"
#include "compiler/support/Parallel.h"
#include "compiler/target/Backend.h"

#include <llvm/ADT/StringExtras.h>
#include <mlir/IR/AsmState.h>

using namespace mlir;
using namespace llmc;
using namespace llmc::compiler;
namespace fs = std::filesystem;

namespace {

class Compilation {
public:
  explicit Compilation(const CompileOptions &options);

  void writeArtifact();
  void writeText();

private:
  void run(Phase phase, ModuleOp module, const Target *target);
  /// The model for one target, at the kernel level or below.
  OwningOpRef<ModuleOp> lower(const Target &target, Level level);
  std::string print(const Target &target);

  const CompileOptions &options;
  MLIRContext context{MLIRContext::Threading::DISABLED};
  ImportedModel model;
};

} // namespace

static fs::path locate(const CompileOptions &options) {
  fs::path path = options.model;
  if (fs::exists(path))
    return path;
  // models/x.gguf has the form of a Hub name too, but is a mistyped path.
  bool meansFile = llvm::is_contained(
      {".gguf", ".mlir", ".safetensors", ".json"}, path.extension().string());
  if (meansFile || !isHubName(options.model))
    fail(
        "{} does not exist; name a Hugging Face folder, a .gguf or .mlir file, "
        "or owner/repo on the Hub",
        options.model);
  return fetchFromHub(options.model, !options.randomWeights);
}

Compilation::Compilation(const CompileOptions &options) : options(options) {
  if (options.level == Level::Artifact)
    for (const Target *target : options.targets)
      target->checkTools();

  DialectRegistry registry;
  registerDialects(registry);
  registerBackend(registry);
  context.appendDialectRegistry(registry);
  context.loadAllAvailableDialects();
  context.printOpOnDiagnostic(false);

  model = importModel(context, locate(options), options.randomWeights);
  llvm::for_each(model.notes, options.note);
  run(Phase::Llm, *model.module, nullptr);
}

void Compilation::run(Phase phase, ModuleOp module, const Target *target) {
  std::string message;
  ScopedDiagnosticHandler handler(
      &context, [&](Diagnostic &diagnostic) { message = diagnostic.str(); });
  compiler::PassOptions passOptions = {
      options.quantBits, options.quantGroup, options.floatActivations,
      target ? &target->getGenerator() : nullptr};
  if (failed(runPhase(phase, module, passOptions)))
    throw Error(message);
}

OwningOpRef<ModuleOp> Compilation::lower(const Target &target, Level level) {
  OwningOpRef<ModuleOp> module = model.module->clone();
  run(Phase::Kernel, *module, &target);
  if (level > Level::Kernel)
    run(Phase::Plan, *module, &target);
  return module;
}

void Compilation::writeArtifact() {
  auto info = describeModel(model, options);
  std::string path = options.output.empty()
                         ? fs::path(info->name).filename().string() + ".llmc"
                         : options.output;
  OutputFile file(path, model.files);

  std::vector<CompiledTarget> targets;
  std::vector<std::unique_ptr<Backend>> backends;
  for (const Target *target : options.targets) {
    OwningOpRef<ModuleOp> plan = lower(*target, Level::Plan);
    backends.push_back(std::make_unique<Backend>(*target, *plan));
    targets.push_back(
        {target, std::move(plan), backends.back()->getResources()});
  }
  forEachInParallel(targets.size(), [&](size_t index) {
    backends[index]->optimize();
    targets[index].binary = backends[index]->build();
    if (!options.saveTemps.empty())
      saveTemps(options.saveTemps, targets[index], backends[index]->printIr());
    backends[index].reset();
  });

  std::string summary = fmt::format("{}; context {} of {}", info->summary,
                                    info->default_context, info->max_context);
  uint64_t bytes =
      compiler::writeArtifact(file, std::move(info), targets,
                              model.weights.get(), model.text.tokenizer);
  file.commit();
  options.note(
      fmt::format("wrote {} ({:.1f} MB): {}", path, bytes / 1e6, summary));
}

static std::string printModule(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  AsmState state(module);
  module->print(stream, state);
  return text;
}

std::string Compilation::print(const Target &target) {
  OwningOpRef<ModuleOp> module = lower(target, options.level);
  if (options.level <= Level::Plan)
    return printModule(*module);
  Backend backend(target, *module);
  backend.optimize();
  return options.level == Level::Llvm ? backend.printIr()
                                      : backend.printAssembly();
}

void Compilation::writeText() {
  std::optional<OutputFile> file;
  if (!options.output.empty())
    file.emplace(options.output, model.files);
  std::string text;
  if (options.level == Level::Llm)
    text = printModule(*model.module);
  else
    for (const Target *target : options.targets)
      text += print(*target);

  if (!file)
    return fmt::print("{}", text);
  file->write(0, llvm::arrayRefFromStringRef(text));
  file->commit();
}

void compiler::compile(const CompileOptions &options) {
  Compilation compilation(options);
  if (options.level == Level::Artifact)
    compilation.writeArtifact();
  else
    compilation.writeText();
}
