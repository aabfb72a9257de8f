// Checks an `llm.weight` against its tensor, and chooses how to read it.

#include "compiler/frontend/CheckpointWeights.h"

#include "compiler/frontend/ImportNotes.h"
#include "compiler/frontend/formats/Floats.h"
#include "compiler/frontend/formats/Groups.h"
#include "compiler/frontend/formats/Quantizer.h"
#include "compiler/support/Error.h"

#include <fmt/ranges.h>
#include <mlir/Support/DebugStringHelper.h>

namespace llmc::compiler {
namespace {

/// Whether a tensor of `storedRows` rows has all that `weight` takes.
bool hasRows(llm::WeightOp weight, int64_t storedRows) {
  int64_t taken = weight.getRowsSpanned();
  return static_cast<int64_t>(weight.getFirstRow()) <= storedRows - taken;
}

[[noreturn]] void failMisfit(llm::WeightOp weight, std::string_view stored) {
  fail("tensor {:?} is {}, which does not give {}{} from row {}",
       std::string_view(weight.getName()), stored,
       weight.getTransposed() ? "a transposed " : "",
       mlir::debugString(weight.getResult().getType()), weight.getFirstRow());
}

/// Act-order's columns are served sorted, so the type must say where they
/// belong. Once it has a layout, lowering has moved that into the kernels.
void checkPermutation(llm::MatrixType type, int64_t expert,
                      const StoredMatrix &matrix, const StoredModule &module) {
  if (type.getLayout() || matrix.permutation.empty())
    return;
  llvm::ArrayRef<int32_t> stated = type.getFormat().getPermutation();
  if (stated.empty() ||
      !llvm::equal(stated.slice(expert * matrix.columns, matrix.columns),
                   matrix.permutation))
    module.refuse("it has act-order, and its type lacks that permutation. "
                  "Take the type from `--emit llm`");
}

/// The tensors of `weight`, or of one of its experts.
StoredModule findModule(const Checkpoint &checkpoint,
                        const QuantSettings &settings, llm::WeightOp weight,
                        int64_t expert) {
  auto type = mlir::cast<llm::MatrixType>(weight.getType());
  return {weight.getContext(),
          checkpoint,
          settings,
          {weight.getName().str(), weight.getStoredColumns(),
           weight.getTransposed(),
           type.getExperts() ? std::optional(expert) : std::nullopt}};
}

std::unique_ptr<MatrixReader> openModule(StoredModule &module,
                                         llm::WeightOp weight, int64_t expert) {
  auto type = mlir::cast<llm::MatrixType>(weight.getType());
  StoredMatrix matrix = module.import();
  if (!hasRows(weight, matrix.rows) ||
      matrix.columns != weight.getStoredColumns())
    failMisfit(weight,
               fmt::format("a matrix of {} x {}", matrix.rows, matrix.columns));
  checkPermutation(type, expert, matrix, module);

  llm::QuantAttr asked = type.getFormat().withPermutation({});
  if (asked == matrix.format)
    return std::move(matrix.reader);
  if (matrix.isCentred && asked == dropZero(matrix.format))
    return dropZero(std::move(matrix));
  if (matrix.format.isPlain() && canQuantizeTo(asked))
    return quantize(std::move(matrix.reader), *module.find("weight"), asked);
  fail("tensor {:?} is stored as {}, and cannot be read as {}. llmc converts "
       "only floats, to si4 or si8 with one f16 or f32 scale per [1, group]",
       std::string_view(weight.getName()), mlir::debugString(matrix.format),
       mlir::debugString(asked));
}

const StoredTensor &findVector(const Checkpoint &checkpoint,
                               llm::WeightOp weight) {
  const StoredTensor &tensor = checkpoint.get(weight.getName());
  if (!isFloat(tensor.type) || tensor.shape.size() != 1 ||
      !hasRows(weight, tensor.shape[0]))
    failMisfit(weight, fmt::format("{} {}", tensor.type.name, tensor.shape));
  return tensor;
}

class CheckpointWeights : public Weights {
public:
  CheckpointWeights(Checkpoint checkpoint, QuantSettings settings)
      : checkpoint(std::move(checkpoint)), settings(std::move(settings)) {}

  std::unique_ptr<MatrixReader> openMatrix(llm::WeightOp weight,
                                           int64_t expert) override {
    StoredModule module = findModule(checkpoint, settings, weight, expert);
    return openModule(module, weight, expert);
  }

  std::vector<float> readVector(llm::WeightOp weight) override {
    const StoredTensor &tensor = findVector(checkpoint, weight);
    std::vector<float> values(tensor.shape[0]);
    widen(tensor.type, tensor.bytes.data(), values);
    return values;
  }

  void releaseMemory() const override { checkpoint.releasePages(); }

private:
  Checkpoint checkpoint;
  QuantSettings settings;
};

} // namespace

std::unique_ptr<Weights> makeWeights(Checkpoint checkpoint,
                                     QuantSettings settings) {
  return std::make_unique<CheckpointWeights>(std::move(checkpoint),
                                             std::move(settings));
}

std::vector<std::string> checkWeights(llm::ModelOp model,
                                      const Checkpoint &checkpoint,
                                      const QuantSettings &settings) {
  Notes notes;
  for (llm::WeightOp weight : model.getOps<llm::WeightOp>()) {
    auto type = mlir::dyn_cast<llm::MatrixType>(weight.getType());
    if (!type) {
      findVector(checkpoint, weight);
      continue;
    }
    for (int64_t expert = 0; expert < type.getMatrices(); ++expert) {
      StoredModule module = findModule(checkpoint, settings, weight, expert);
      openModule(module, weight, expert);
      notes.insert(module.getNotes().begin(), module.getNotes().end());
    }
  }
  return listNotes(notes, &checkpoint, settings);
}

} // namespace llmc::compiler
