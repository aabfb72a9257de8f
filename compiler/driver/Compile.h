// One compile, from the model's name to the artifact.

#pragma once

#include "compiler/driver/Cards.h"
#include "compiler/driver/MemoryPlan.h"

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace llmc::llm {
enum class CacheFormat : uint32_t;
} // namespace llmc::llm

namespace llmc::schema {
struct Model;
struct Plan;
struct Program;
} // namespace llmc::schema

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

/// What the runtime allocates for a program with so many bytes of weights, that
/// context, and the model's default sequences.
using MeasureProgram = std::function<DeviceUse(
    const schema::Model &, const schema::Plan &, const schema::Program &,
    uint64_t weightBytes, uint32_t context)>;

struct CompileOptions {
  /// A path, or a name on the Hub.
  std::string model;
  std::vector<const Target *> targets;
  /// The CPUs that whatever is offloaded is compiled for.
  std::vector<const Target *> hostTargets;
  /// Empty names an artifact after the model, and prints text on stdout.
  std::string output;
  Level level = Level::Artifact;
  /// A folder for each target's IR and images, if not empty.
  std::string saveTemps;

  /// 0 keeps the stored formats.
  int quantBits = 0;
  int64_t quantGroup = 32;
  bool floatActivations = false;
  /// Without one, the cache is what a model's text says; or f16 if that fits,
  /// and else int8.
  std::optional<llm::CacheFormat> cacheFormat;
  bool randomWeights = false;
  /// What positions are divided by, in place of a config's linear factor.
  std::optional<double> ropeScale;
  /// Defaults for whoever loads the artifact; a context of 0 is chosen here.
  uint32_t context = 0, sequences = 1;

  Cards cards;
  /// Whether the host may run what does not fit them.
  bool offload = false;
  /// Needed for several stages, or cards of a known size.
  MeasureProgram measure;
  /// Chosen here. If it uses the host, the CPUs among `targets` are the host's.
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

/// The memory that `compile` would plan. It reads no weights, and throws only
/// if there can be no plan.
MemoryPlan planMemory(const CompileOptions &options);

} // namespace llmc::compiler
