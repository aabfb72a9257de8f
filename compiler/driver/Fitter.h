// Makes the choices that a user has left open, so that a model fits.

#pragma once

#include "compiler/driver/Sizes.h"
#include "compiler/driver/Weighing.h"
#include "compiler/frontend/Import.h"

namespace llmc::compiler {

/// A plan depends on nothing but the model and the options, so one that is made
/// for a remedy is the one that the user would get. Members throw `Error`.
class Fitter {
public:
  /// `model` must be as it was imported. All options that this object is given
  /// must agree with these but for `quantBits`, `cacheFormat`, `context`,
  /// `sequences`, `cards` and `offload`.
  Fitter(const ImportedModel &model, const CompileOptions &options);

  /// Chooses the cache, the split and the context. A plan that does not fit is
  /// the nearest that was tried. It has no remedies.
  MemoryPlan fit(const CompileOptions &options);

  /// False if the weights and the smallest cache that `fit` would take are
  /// too much for the cards together. It lowers nothing.
  bool mayFit(const CompileOptions &options);

  /// The options' context; or the least that is worth an int8 cache or
  /// offloading.
  uint32_t getWantedContext(const CompileOptions &options) const;

  int64_t countLayers(const CompileOptions &options);
  bool hasFloatWeights() const { return areWeightsFloats; }

private:
  struct Graph {
    mlir::OwningOpRef<mlir::ModuleOp> module;
    Weighing weighing;
    std::string cacheFormat;
  };
  using GraphKey = std::pair<int, std::optional<llm::CacheFormat>>;

  const Graph &getGraph(const CompileOptions &options);
  /// With an int8 cache, if that may be chosen.
  std::optional<CompileOptions> narrowCache(const CompileOptions &options);
  bool hasRoomFor(const CompileOptions &options);
  MemoryPlan chooseSplit(const CompileOptions &options);
  MemoryPlan measure(const CompileOptions &options, const Split &split);

  mlir::ModuleOp source;
  std::unique_ptr<schema::ModelT> info;
  bool areWeightsFloats = true;
  std::map<GraphKey, Graph> graphs;
  std::map<std::tuple<const Graph *, uint32_t, Split>, Sizes> lowered;
};

} // namespace llmc::compiler
