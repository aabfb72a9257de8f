// Transposes a band of columns at a time.

#include "compiler/frontend/formats/Transposed.h"

#include <cstring>
#include <mutex>

namespace llmc::compiler {
namespace {

constexpr int64_t bandColumns = 32;

struct Band {
  std::once_flag isFilled;
  std::vector<uint8_t> bytes;
};

/// Columns whose distance is a large power of two would share a set of the
/// cache.
int64_t getPitch(const StoredTensor &tensor) {
  return tensor.shape[0] * tensor.type.blockBytes + 64;
}

template <int64_t Size>
std::vector<uint8_t> copyBand(const StoredTensor &tensor, int64_t first) {
  int64_t rows = tensor.shape[0], columns = tensor.shape[1];
  int64_t count = std::min(bandColumns, columns - first);
  int64_t pitch = getPitch(tensor);
  std::vector<uint8_t> bytes(count * pitch);
  const uint8_t *from = &tensor.bytes[first * Size];
  uint8_t *to = bytes.data();
  for (int64_t row = 0; row < rows; ++row) {
    // Each row lies on another page, where no prefetcher looks.
    const uint8_t *ahead = from + std::min(row + 16, rows - 1) * columns * Size;
    for (int64_t byte = 0; byte < count * Size; byte += 64)
      __builtin_prefetch(ahead + byte);
    __builtin_prefetch(ahead + count * Size - 1);
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(to + i * pitch + row * Size,
                  from + (row * columns + i) * Size, Size);
  }
  return bytes;
}

} // namespace

struct Transposed::Source {
  StoredTensor tensor;
  std::mutex mutex;
  /// The threads that read it are its owners.
  std::weak_ptr<Copy> copy;
};

struct Transposed::Copy {
  std::shared_ptr<Source> source;
  std::vector<Band> bands;
};

Transposed::Transposed(StoredTensor tensor)
    : source(std::make_shared<Source>()) {
  source->tensor = std::move(tensor);
}

std::span<const uint8_t> Transposed::getColumn(int64_t column) const {
  const StoredTensor &tensor = source->tensor;
  thread_local std::shared_ptr<Copy> copy;
  if (!copy || copy->source != source) {
    std::scoped_lock lock(source->mutex);
    copy = source->copy.lock();
    if (!copy)
      source->copy = copy = std::make_shared<Copy>(
          Copy{source, std::vector<Band>(tensor.shape[1] / bandColumns + 1)});
  }

  Band &band = copy->bands[column / bandColumns];
  int64_t first = column / bandColumns * bandColumns;
  std::call_once(band.isFilled, [&] {
    band.bytes = tensor.type.blockBytes == 2 ? copyBand<2>(tensor, first)
                                             : copyBand<4>(tensor, first);
  });
  return std::span(band.bytes)
      .subspan((column - first) * getPitch(tensor),
               tensor.shape[0] * tensor.type.blockBytes);
}

} // namespace llmc::compiler
