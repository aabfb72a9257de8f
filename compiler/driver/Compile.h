// One compile, from the model's name to the artifact.

#pragma once

#include "compiler/passes/Split.h"

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace llmc::llm {
enum class CacheFormat : uint32_t;
} // namespace llmc::llm

namespace llmc::compiler {

class Target;

/// The levels that `--emit` can stop at.
enum class Level { Llm, Kernel, Plan, Llvm, Assembly, Artifact };

/// The products that share a GPU kernel, in steps of one size.
struct Product {
  std::string target;
  /// 0 for any number.
  int64_t maxRows;
  /// Their shapes and formats, and those of their input.
  std::string matrices;

  auto operator<=>(const Product &) const = default;
};

struct ProductKernel {
  std::string name;
  Product product;
  std::string schedule;
};

struct CompileOptions {
  /// A path, or a name on the Hub.
  std::string model;
  std::vector<const Target *> targets;
  /// Empty names an artifact after the model, and prints text on stdout.
  std::string output;
  Level level = Level::Artifact;
  /// A folder for each target's IR and images, if not empty.
  std::string saveTemps;

  /// 0 keeps the stored formats.
  int quantBits = 0;
  int64_t quantGroup = 32;
  bool floatActivations = false;
  /// Without one, the cache is f16, or what a model's text says.
  std::optional<llm::CacheFormat> cacheFormat;
  bool randomWeights = false;
  /// What positions are divided by, in place of a config's linear factor.
  std::optional<double> ropeScale;
  /// Defaults for whoever loads the artifact; a context of 0 is chosen here.
  uint32_t context = 0, sequences = 1;
  /// If it uses the host, the CPUs among `targets` are the host's.
  Split split;

  /// If set, gives the index of a product's schedule. The first is the default.
  std::function<size_t(const Product &, const std::vector<std::string> &)>
      pickSchedule;

  /// Receives what the user should know, a line at a time.
  std::function<void(const std::string &)> note;
};

/// Throws a `std::exception` that says what failed, and leaves no output then.
/// Returns the kernels of products in the artifact, if it writes one.
std::vector<ProductKernel> compile(const CompileOptions &options);

} // namespace llmc::compiler
