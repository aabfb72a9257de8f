// Reads the columns of a float matrix as rows.

#include "compiler/frontend/formats/StoredFormats.h"

#include <atomic>

namespace llmc::compiler {
namespace {

/// A column touches a cache line in every stored row. So each thread keeps the
/// band of neighbouring columns that came with the last one it read.
class TransposedReader : public MatrixReader {
public:
  explicit TransposedReader(const StoredTensor &tensor) : tensor(tensor) {}

  void read(int64_t row, MatrixRow &result) const override {
    thread_local Band band;
    int64_t first = row / bandRows * bandRows;
    if (band.reader != id || band.first != first) {
      band.reader = id;
      band.first = first;
      if (tensor.type.blockBytes == 2)
        fill<2>(band);
      else
        fill<4>(band);
    }
    result.codes = band.rows[row - first];
    result.factors.clear();
  }

private:
  static constexpr int64_t bandRows = 32;

  struct Band {
    uint64_t reader = 0;
    int64_t first = 0;
    std::array<std::vector<uint8_t>, bandRows> rows;
  };

  template <int64_t Size>
  void fill(Band &band) const {
    int64_t columns = tensor.shape[0], rows = tensor.shape[1];
    int64_t count = std::min(bandRows, rows - band.first);
    for (std::vector<uint8_t> &row : band.rows)
      row.resize(columns * Size);
    for (int64_t column = 0; column < columns; ++column)
      for (int64_t i = 0; i < count; ++i)
        std::memcpy(&band.rows[i][column * Size],
                    &tensor.bytes[(column * rows + band.first + i) * Size],
                    Size);
  }

  static inline std::atomic<uint64_t> lastId = 0;

  const StoredTensor &tensor;
  /// Unlike the address, never that of an earlier reader.
  uint64_t id = ++lastId;
};

} // namespace

std::unique_ptr<MatrixReader> readTransposed(const StoredTensor &tensor) {
  return std::make_unique<TransposedReader>(tensor);
}

} // namespace llmc::compiler
