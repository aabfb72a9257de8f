// Lays out a packed matrix.

#include "compiler/layout/WeightLayout.h"

#include "compiler/layout/ValueLayout.h"

#include <numeric>

using namespace llmc;
using namespace llmc::compiler;

int64_t compiler::getFieldBytes(mlir::Type type) {
  return ceilDivide(type.getIntOrFloatBitWidth(), 8);
}

WeightLayout::WeightLayout(llm::MatrixType type)
    : format(type.getFormat()),
      codeBits(format.getCode().getIntOrFloatBitWidth()),
      tiles(padToBlocks(type.getRows()) / tileRows),
      blocks(ceilDivide(type.getColumns(), kernel::blockSize)),
      recordBytes(tileRows * kernel::blockSize * codeBits / 8) {
  auto layout = mlir::cast<kernel::LayoutAttr>(type.getLayout());
  streams = layout.getStreams();
  for (int64_t firstBit = 0; firstBit < codeBits;
       firstBit += planes.back().bits) {
    CodePlane &plane = planes.emplace_back();
    plane.bits = llvm::bit_floor<uint64_t>(codeBits - firstBit);
    plane.firstBit = firstBit;
    plane.offset = recordBytes * firstBit / codeBits;
    plane.unit = std::min(layout.getUnit(), plane.getRowBytes());
  }

  bytes = streams * getStreamBytes(getTileBytes());
  for (llm::FactorAttr factor : format.getFactors()) {
    mlir::Type stored = factor.getType();
    int64_t fieldGroups =
        stored.isUnsignedInteger() && stored.getIntOrFloatBitWidth() <= 4 ? 2
                                                                          : 1;
    factors.push_back({factor, bytes, getFieldBytes(stored), fieldGroups,
                       ceilDivide(blocks * kernel::blockSize,
                                  factor.getColumns() * fieldGroups)});
    bytes += streams * getStreamBytes(factors.back().getTileBytes());
  }
}

int64_t WeightLayout::getStreamBytes(int64_t tileBytes) const {
  // Streams that are whole pages apart would fight over the same sets of the
  // L1 cache, so a few lines are left between them. A small matrix would grow
  // by too much.
  constexpr int64_t page = 4096, gap = 5 * 64, least = 32 * page;
  bool isLarge = tiles / streams * getTileBytes() >= least;
  int64_t used = tiles / streams * tileBytes;
  return streams > 1 && isLarge && used % page == 0 ? used + gap : used;
}

int64_t WeightLayout::getCodeBias() const {
  if (codeBits == 8)
    return format.getCode().isUnsignedInteger() ? -128 : 0;
  return format.getCode().isSignedInteger() ? 1 << (codeBits - 1) : 0;
}

int64_t WeightLayout::getSharedColumns(int64_t most) const {
  for (const FactorPlane &plane : factors)
    if (plane.factor.getColumns() < blocks * kernel::blockSize)
      most = std::gcd(most, plane.factor.getColumns());
  return most;
}
