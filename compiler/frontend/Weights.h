// A checkpoint's weights, as the rest of the compiler reads them.

#pragma once

#include "dialects/llm/Llm.h"

#include <memory>
#include <vector>

namespace llmc::compiler {

/// One row of a matrix, in the terms of its `#llm.quant`. A field of up to 8
/// bits takes one byte, sign-extended if signed; wider ones are little-endian.
struct MatrixRow {
  /// A field for each column.
  std::vector<uint8_t> codes;
  /// For each of `QuantAttr::getFactors()`, a field for each block that the row
  /// crosses.
  std::vector<std::vector<uint8_t>> factors;
};

class MatrixReader {
public:
  virtual ~MatrixReader() = default;

  /// Sizes and fills `result`. Any number of threads may call at once. Throws
  /// `Error` for values that cannot be quantized.
  virtual void read(int64_t row, MatrixRow &result) const = 0;
};

/// The readers throw `Error` if the tensor is missing or does not fit what
/// the op says of it. They leave `WeightOp::getStoredRow` and its
/// `columns` to the caller.
class Weights {
public:
  virtual ~Weights() = default;

  /// Reads the whole tensor that `weight` names, transposed if it says so, in
  /// the format of its type (less any permutation, which does not alter what
  /// is stored). Of a stack, it reads one `expert`. The reader must not outlive
  /// this object.
  virtual std::unique_ptr<MatrixReader> openMatrix(llm::WeightOp weight,
                                                   int64_t expert = 0) = 0;

  /// The whole tensor that `weight` names.
  virtual std::vector<float> readVector(llm::WeightOp weight) = 0;

  /// Takes what has been read so far out of this process's resident memory.
  /// Other threads may go on reading.
  virtual void releaseMemory() const = 0;
};

} // namespace llmc::compiler
