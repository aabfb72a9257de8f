// llmc-opt: runs passes on IR, for tests and for people who work on the
// compiler.

#include "compiler/passes/Pipeline.h"
#include "compiler/target/Target.h"
#include "targets/Targets.h"

#include <llvm/Support/CommandLine.h>
#include <mlir/Tools/mlir-opt/MlirOptMain.h>
#include <mlir/Transforms/Passes.h>

using namespace llmc;
namespace cl = llvm::cl;

int main(int argc, char **argv) try {
  cl::opt<std::string> target("target", cl::desc("As in llmc compile"),
                              cl::init("x86-64-v3"));
  cl::opt<int> quantBits("quant-bits", cl::desc("4 or 8"));
  cl::opt<int> quantGroup("quant-group", cl::desc("Weights for each scale"),
                          cl::init(32));
  cl::opt<bool> floatActivations("float-activations",
                                 cl::desc("Never quantize activations"));
  cl::opt<std::string> cacheFormat("kv", cl::desc("As in llmc compile"));
  cl::opt<int> ranks("ranks", cl::desc("Devices in a stage"), cl::init(1));
  cl::list<int> stageLayers("stage-layers", cl::desc("Layers of each stage"),
                            cl::CommaSeparated);
  cl::list<double> shares("shares", cl::desc("Each card's part of its stage"),
                          cl::CommaSeparated);
  cl::opt<bool> hostEmbedding("host-embedding",
                              cl::desc("Look tokens up on the host"));
  cl::opt<int> hostLayers("host-layers", cl::desc("Layers on the host"));
  cl::opt<int> hostMixtures("host-mixtures", cl::desc("Mixtures on the host"));

  compiler::PassOptions options;
  compiler::registerPasses(options);
  mlir::registerCSEPass();
  mlir::DialectRegistry registry;
  compiler::registerDialects(registry);
  auto [input, output] =
      mlir::registerAndParseCLIOptions(argc, argv, "llmc-opt", registry);

  options = {quantBits, quantGroup, floatActivations,
             &targets::findTargets({target}).front()->getGenerator()};
  options.cacheFormat = llm::symbolizeCacheFormat(cacheFormat);
  options.split = {ranks,
                   {stageLayers.begin(), stageLayers.end()},
                   {shares.begin(), shares.end()},
                   hostEmbedding,
                   hostLayers,
                   hostMixtures};
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, input, output, registry));
} catch (const std::exception &error) {
  llvm::errs() << "llmc-opt: error: " << error.what() << "\n";
  return 1;
}
