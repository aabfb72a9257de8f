// Finds which columns share a scale, and reads rows group by group.

#include "compiler/frontend/formats/Groups.h"

#include "compiler/frontend/formats/StoredFormats.h"

#include <fmt/ranges.h>

using llvm::divideCeilSigned;

namespace llmc::compiler {
namespace {

void readFloats(const FloatGrid &grid, int64_t row, int64_t groups,
                std::vector<uint8_t> &fields) {
  fields.resize(groups * grid.tensor.type.blockBytes);
  uint8_t *next = fields.data();
  for (int64_t group = 0; group < groups; ++group)
    next = llvm::copy(grid.getBytes(grid.getIndex(row, group)), next);
}

class GroupedReader : public MatrixReader {
public:
  GroupedReader(GroupedMatrix matrix, int64_t columns,
                std::vector<int32_t> permutation)
      : matrix(std::move(matrix)), columns(columns),
        permutation(std::move(permutation)) {}

  void read(int64_t row, MatrixRow &result) const override {
    result.codes.resize(columns);
    if (permutation.empty()) {
      matrix.readCodes(row, result.codes);
    } else {
      thread_local std::vector<uint8_t> scattered;
      scattered.resize(columns);
      matrix.readCodes(row, scattered);
      llvm::transform(
          permutation, result.codes.data(),
          [from = scattered.data()](int32_t input) { return from[input]; });
    }

    result.factors.resize(matrix.getZero || matrix.offsets ? 2 : 1);
    readFloats(matrix.scales, row, matrix.groups, result.factors[0]);
    if (matrix.offsets)
      readFloats(*matrix.offsets, row, matrix.groups, result.factors[1]);
    if (matrix.getZero) {
      result.factors[1].resize(matrix.groups);
      for (auto [group, zero] : llvm::enumerate(result.factors[1]))
        zero = matrix.getZero(row, group);
    }
  }

private:
  GroupedMatrix matrix;
  int64_t columns;
  std::vector<int32_t> permutation;
};

uint8_t getMiddle(mlir::Type code) {
  return 1 << (code.getIntOrFloatBitWidth() - 1);
}

class CentredReader : public MatrixReader {
public:
  explicit CentredReader(StoredMatrix matrix)
      : reader(std::move(matrix.reader)),
        middle(getMiddle(matrix.format.getCode())) {}

  void read(int64_t row, MatrixRow &result) const override {
    reader->read(row, result);
    result.factors.pop_back();
    llvm::for_each(result.codes,
                   [zero = middle](uint8_t &code) { code -= zero; });
  }

private:
  std::unique_ptr<MatrixReader> reader;
  uint8_t middle;
};

bool isCentred(const GroupedMatrix &matrix) {
  if (!matrix.getZero)
    return false;
  uint8_t middle = getMiddle(matrix.code);
  for (int64_t row = 0; row < matrix.rows; ++row)
    for (int64_t group = 0; group < matrix.groups; ++group)
      if (matrix.getZero(row, group) != middle)
        return false;
  return true;
}

/// The size of the `count` blocks that cover `extent`. The last may be short,
/// so the shapes alone can leave a choice.
int64_t findBlockSize(const StoredModule &module, int64_t extent, int64_t count,
                      int64_t stated) {
  auto fits = [&](int64_t size) {
    return size > 0 && divideCeilSigned(extent, size) == count;
  };
  if (fits(stated))
    return stated;
  int64_t least = divideCeilSigned(extent, count);
  auto power = static_cast<int64_t>(llvm::PowerOf2Ceil(least));
  bool isExact = least * count == extent;
  if (power == least ? !fits(power) : isExact == fits(power))
    module.refuse(fmt::format("it has {} scales across {} weights, and the "
                              "settings give no size of group that fits. "
                              "Correct the settings",
                              count, extent));
  return isExact ? least : power;
}

/// Empty where the groups are simply runs of inputs.
std::vector<int32_t> readGroupOfInput(StoredModule &module,
                                      const GroupedMatrix &matrix) {
  if (!matrix.groupOfInput || matrix.groups == 1)
    return {};
  module.requireShape(*matrix.groupOfInput, {module.getColumns()});
  std::vector<int32_t> groupOfInput(module.getColumns());
  std::memcpy(groupOfInput.data(), matrix.groupOfInput->bytes.data(),
              matrix.groupOfInput->bytes.size());
  // Some writers leave the tensor as they allocated it.
  if (llvm::all_equal(groupOfInput) &&
      (groupOfInput[0] == 0 || groupOfInput[0] == -1))
    return {};
  return groupOfInput;
}

/// The size of a group, and the permutation that brings each together.
std::pair<int64_t, std::vector<int32_t>>
findGroups(StoredModule &module, const GroupedMatrix &matrix) {
  int64_t columns = module.getColumns();
  if (matrix.groups == 1)
    return {spanRow(columns), {}};
  std::vector<int32_t> groupOfInput = readGroupOfInput(module, matrix);
  if (groupOfInput.empty())
    return {findBlockSize(module, columns, matrix.groups,
                          module.getStated().blockColumns),
            {}};

  std::vector<int32_t> permutation = sortByGroup(groupOfInput);
  int64_t size = llvm::count(groupOfInput, 0);
  bool isEven = size > 0 && divideCeilSigned(columns, size) == matrix.groups;
  for (int64_t i = 0; isEven && i < columns; ++i)
    isEven = groupOfInput[permutation.empty() ? i : permutation[i]] == i / size;
  if (!isEven)
    module.refuse(
        fmt::format("its g_idx does not deal the inputs into {} equal "
                    "groups. Download it again, or use another "
                    "quantization of the model",
                    matrix.groups));
  return {size, std::move(permutation)};
}

void crossCheck(StoredModule &module, const GroupedMatrix &matrix,
                int64_t groupSize) {
  const Quantization &stated = module.getStated();
  int64_t columns = module.getColumns();
  int64_t bits = matrix.code.getIntOrFloatBitWidth();
  int64_t size = std::min(groupSize, columns);
  int64_t statedSize = stated.blockColumns ? stated.blockColumns : columns;
  if (stated.bits != 0 &&
      (stated.bits != bits || std::min(statedSize, columns) != size))
    module.note("shape",
                fmt::format("the tensors hold {} bits in groups of {}, though "
                            "the settings say {} bits in groups of {}; llmc "
                            "follows the tensors",
                            bits, size, stated.bits, statedSize));
}

} // namespace

StoredMatrix importGroups(StoredModule &module, GroupedMatrix matrix) {
  auto [groupSize, permutation] = findGroups(module, matrix);
  if (groupSize % 16 != 0)
    module.refuse(fmt::format("it has groups of {}, and llmc needs a multiple "
                              "of 16. Use another quantization of the model",
                              groupSize));
  crossCheck(module, matrix, groupSize);

  mlir::MLIRContext *context = module.getContext();
  auto getFactor = [&](const FloatGrid &grid) {
    return llm::FactorAttr::get(context,
                                getStoredFormat(context, grid.tensor).getCode(),
                                grid.blockRows, groupSize);
  };
  llm::FactorAttr zero;
  if (matrix.getZero)
    zero = llm::FactorAttr::get(context, matrix.code, 1, groupSize);
  llvm::SmallVector<llm::FactorAttr> offsets;
  if (matrix.offsets)
    offsets.push_back(getFactor(*matrix.offsets));

  StoredMatrix result{.rows = matrix.rows,
                      .columns = module.getColumns(),
                      .format = llm::QuantAttr::get(context, matrix.code,
                                                    getFactor(matrix.scales),
                                                    zero, offsets, {}, {}),
                      .permutation = permutation,
                      .isCentred = isCentred(matrix)};
  result.reader = std::make_unique<GroupedReader>(
      std::move(matrix), result.columns, std::move(permutation));
  return result;
}

GroupedMatrix spreadScales(const StoredModule &module, int64_t rows,
                           const StoredTensor &scales) {
  int64_t count = std::ssize(scales.bytes) / scales.type.blockBytes;
  if (count != 1 && scales.shape.size() != 2)
    module.requireShape(scales, {rows});
  int64_t down = count == 1 ? 1 : scales.shape[0], groups = count / down;
  FloatGrid grid{scales, down == 1 ? 0 : groups, 1};
  if (down != 1)
    grid.blockRows =
        findBlockSize(module, rows, down, module.getStated().blockRows);
  return {.rows = rows, .groups = groups, .scales = grid};
}

mlir::Type getUnsigned(const StoredModule &module, int64_t bits) {
  return mlir::Builder(module.getContext())
      .getIntegerType(bits, /*isSigned=*/false);
}

std::span<const uint8_t> getRow(const StoredTensor &tensor, int64_t row) {
  int64_t size = tensor.shape[1] * tensor.type.blockBytes;
  return tensor.bytes.subspan(row * size, size);
}

int64_t countWords(int64_t count, int64_t bits) {
  return divideCeilSigned(count * bits, 32);
}

int64_t findBits(const StoredModule &module, int64_t words,
                 llvm::ArrayRef<int64_t> widths) {
  auto fits = [&](int64_t bits) {
    return llvm::is_contained(widths, bits) &&
           countWords(module.getColumns(), bits) == words;
  };
  if (fits(module.getStated().bits))
    return module.getStated().bits;
  if (llvm::count_if(widths, fits) != 1)
    module.refuse(
        fmt::format("its {} inputs are packed into {} words, and llmc "
                    "reads dense codes of {} bits. Check that the "
                    "weights and the settings come from one model",
                    module.getColumns(), words, fmt::join(widths, ", ")));
  return *llvm::find_if(widths, fits);
}

int64_t spanRow(int64_t columns) { return llvm::alignTo(columns, 16); }

std::vector<int32_t> sortByGroup(llvm::ArrayRef<int32_t> groupOfInput) {
  if (llvm::is_sorted(groupOfInput))
    return {};
  // A counting sort, in a table that takes any number for a group.
  llvm::DenseMap<int64_t, int32_t> places;
  for (int32_t group : groupOfInput)
    ++places[group];
  auto groups = llvm::to_vector(llvm::make_first_range(places));
  llvm::sort(groups);
  for (int32_t start = 0; int64_t group : groups)
    start += std::exchange(places[group], start);
  std::vector<int32_t> inputs(groupOfInput.size());
  for (auto [input, group] : llvm::enumerate(groupOfInput))
    inputs[places[group]++] = input;
  return inputs;
}

llm::QuantAttr dropZero(llm::QuantAttr format) {
  return llm::QuantAttr::get(
      mlir::Builder(format.getContext())
          .getIntegerType(format.getCode().getIntOrFloatBitWidth(),
                          /*isSigned=*/true),
      format.getScales());
}

std::unique_ptr<MatrixReader> dropZero(StoredMatrix matrix) {
  return std::make_unique<CentredReader>(std::move(matrix));
}

} // namespace llmc::compiler
