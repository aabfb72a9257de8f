// Imports, runs the phases for each target, and writes what was asked for.

#include "compiler/driver/Compile.h"

#include "compiler/artifact/Writer.h"
#include "compiler/driver/Fit.h"
#include "compiler/driver/Lower.h"
#include "compiler/driver/ModelInfo.h"
#include "compiler/driver/Products.h"
#include "compiler/driver/SaveTemps.h"
#include "compiler/hub/Hub.h"
#include "compiler/support/Error.h"
#include "compiler/support/Parallel.h"
#include "compiler/target/Backend.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Signals.h>
#include <mlir/IR/AsmState.h>

#include <csignal>

using namespace mlir;
using namespace llmc;
using namespace llmc::compiler;
namespace fs = std::filesystem;

namespace {

class Compilation {
public:
  explicit Compilation(const CompileOptions &requested);

  std::vector<ProductKernel> writeArtifact();
  void writeText();

private:
  /// Downloads the model if it is not a local path.
  fs::path locate();
  /// Null for text that goes to stdout.
  std::unique_ptr<OutputFile> openOutput(const std::string &modelName);
  /// Makes the choices that are open, or refuses what cannot be compiled.
  CompileOptions settle(const CompileOptions &open);
  /// The model for one target, at the kernel level or below.
  OwningOpRef<ModuleOp> lower(const Target &target, Level level);
  std::string print(const Target &target);

  CompileOptions options;
  Lowerer lowerer{options};
  MLIRContext context{MLIRContext::Threading::DISABLED};
  ImportedModel model;
};

} // namespace

static void loadDialects(MLIRContext &context) {
  DialectRegistry registry;
  registerDialects(registry);
  registerBackend(registry);
  context.appendDialectRegistry(registry);
  context.loadAllAvailableDialects();
  context.printOpOnDiagnostic(false);
}

/// Throws if the model is neither a local path nor a name on the Hub.
static bool isLocal(const CompileOptions &options) {
  fs::path path = options.model;
  std::error_code error;
  if (fs::exists(path, error))
    return true;
  if (error)
    fail("cannot read {}: {}", options.model, error.message());
  // models/x.gguf has the form of a Hub name too, but is a mistyped path.
  bool meansFile =
      options.model.find(':') == std::string::npos &&
      llvm::is_contained({".gguf", ".mlir", ".safetensors", ".json"},
                         path.extension().string());
  if (meansFile || !isHubName(options.model))
    fail("{} does not exist; name a Hugging Face folder, a .gguf or .mlir "
         "file, or owner/repo on the Hub",
         options.model);
  return false;
}

fs::path Compilation::locate() {
  if (isLocal(options))
    return options.model;
  // Whatever the config can show to be wrong should not cost a download.
  return fetchFromHub(
      options.model, !options.randomWeights, [&](const fs::path &shapes) {
        model = importShapes(context, shapes, /*randomWeights=*/true,
                             options.ropeScale);
        openOutput(describeModel(model, options)->name);
        CompileOptions quiet = options;
        quiet.note = [](const std::string &) {};
        settle(quiet);
      });
}

std::unique_ptr<OutputFile>
Compilation::openOutput(const std::string &modelName) {
  if (options.level == Level::Artifact)
    return std::make_unique<OutputFile>(
        options.output.empty() ? fs::path(modelName).filename() += ".llmc"
                               : fs::path(options.output),
        OutputFile::Kind::Artifact, model.files);
  if (options.output.empty())
    return nullptr;
  return std::make_unique<OutputFile>(options.output, OutputFile::Kind::Text,
                                      model.files);
}

Compilation::Compilation(const CompileOptions &requested) : options(requested) {
  loadDialects(context);
  model =
      importModel(context, locate(), options.randomWeights, options.ropeScale);
  llvm::for_each(model.notes, options.note);
  options = settle(options);
  lowerer.run(Phase::Llm, *model.module);
}

CompileOptions Compilation::settle(const CompileOptions &open) {
  if (open.level == Level::Llm)
    return open;
  CompileOptions settled = fitOptions(model, open);
  if (settled.level == Level::Artifact)
    for (const Target *target : settled.targets)
      target->checkTools();
  return settled;
}

OwningOpRef<ModuleOp> Compilation::lower(const Target &target, Level level) {
  OwningOpRef<ModuleOp> graphs = model.module->clone();
  lowerer.run(Phase::Devices, *graphs);
  return lowerer.lower(*graphs, target,
                       level > Level::Kernel ? Phase::Plan : Phase::Kernel);
}

std::vector<ProductKernel> Compilation::writeArtifact() {
  auto info = describeModel(model, options);
  std::unique_ptr<OutputFile> file = openOutput(info->name);

  std::vector<CompiledTarget> targets;
  std::vector<ProductKernel> kernels;
  std::vector<std::unique_ptr<Backend>> backends;
  for (const Target *target : options.targets) {
    OwningOpRef<ModuleOp> plan = lower(*target, Level::Plan);
    llvm::append_range(kernels, listProductKernels(*target, *plan));
    backends.push_back(
        std::make_unique<Backend>(*target, *plan, info->vocabulary));
    targets.push_back({target, std::move(plan), backends.back()->getResources(),
                       backends.back()->getRoutines()});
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
      compiler::writeArtifact(*file, std::move(info), targets, options.split,
                              model.weights.get(), model.text.tokenizer);
  file->commit();
  options.note(fmt::format("wrote {} ({:.1f} MB): {}", file->getName(),
                           bytes / 1e6, summary));
  return kernels;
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
  Backend backend(target, *module, describeModel(model, options)->vocabulary);
  backend.optimize();
  return options.level == Level::Llvm ? backend.printIr()
                                      : backend.printAssembly();
}

void Compilation::writeText() {
  std::unique_ptr<OutputFile> file = openOutput({});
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

/// LLVM removes temporary files on a signal, even on one that nohup or a shell
/// has told the process to ignore.
static void keepIgnoredSignals() {
  SmallVector<int> ignored;
  for (int number : {SIGHUP, SIGINT, SIGQUIT, SIGXFSZ}) {
    struct sigaction action = {};
    if (sigaction(number, nullptr, &action) == 0 &&
        action.sa_handler == SIG_IGN)
      ignored.push_back(number);
  }
  // This installs LLVM's handlers, which it does only once.
  llvm::sys::SetInterruptFunction(nullptr);
  for (int number : ignored)
    std::signal(number, SIG_IGN);
}

std::vector<ProductKernel> compiler::compile(const CompileOptions &options) {
  keepIgnoredSignals();
  Compilation compilation(options);
  if (options.level == Level::Artifact)
    return compilation.writeArtifact();
  compilation.writeText();
  return {};
}

MemoryPlan compiler::planMemory(const CompileOptions &options) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  loadDialects(context);
  ImportedModel model;
  auto import = [&](const fs::path &path) {
    model =
        importShapes(context, path, options.randomWeights, options.ropeScale);
  };
  if (isLocal(options))
    import(options.model);
  else
    previewFromHub(options.model, import);
  llvm::for_each(model.notes, options.note);
  return planMemory(model, options);
}
