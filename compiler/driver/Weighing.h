// The bytes that each layer of a graph brings to its device.

#pragma once

#include "compiler/codegen/Generator.h"

namespace llmc::compiler {

/// Only guides the search for a split. It leaves out scratch, constants and
/// padding, so a lowered plan is never smaller.
struct Weighing {
  struct Layer {
    /// Apart from its mixtures.
    double weights = 0;
    std::vector<double> mixtures;
    /// The bytes of a token in a cache, and the tokens that it keeps.
    std::vector<std::pair<double, uint64_t>> caches;

    double getCacheBytes(uint32_t context) const;
  };

  Weighing(llm::ModelOp model, const Generator &generator);

  double getTotal(uint32_t context, uint32_t sequences) const;

  /// The tables before the first layer, and those of them that the head reads.
  double embedding = 0, tied = 0;
  /// The last has the head, unless that is tied.
  std::vector<Layer> layers;
};

} // namespace llmc::compiler
