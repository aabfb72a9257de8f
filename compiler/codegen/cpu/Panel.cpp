// Finds and prefetches the weights of one output tile.

#include "compiler/codegen/cpu/Panel.h"

using namespace mlir;

namespace llmc::compiler::cpu {

using kernel::blockSize;

Panel::Panel(const Frame &frame, kernel::ProductOp op, Tile tile)
    : reader(frame.getReader(op.getWeight(), Digits::Stored, tile.expert)),
      layout(reader.layout),
      firstTile(wide(tile.firstColumn / blockSize) * streams) {}

Record Panel::getRecord(Expr stream, Expr block) const {
  return {reader,
          reader.skipStreams(stream).getRecordAddress(firstTile, block),
          {}};
}

Factors Panel::getFactors(Expr stream, Expr column) const {
  return reader.decodeFactors(
      reader.skipStreams(stream).loadFactors(firstTile, {}, column));
}

Expr Panel::getFactor(size_t index, Expr stream, Expr column) const {
  return reader.skipStreams(stream).readFactor(index, firstTile, {}, column);
}

SmallVector<int64_t, 8> Panel::listQuads(int64_t first) const {
  auto quads = llvm::to_vector<8>(
      llvm::seq(first / 4, (first + layout.getGroupColumns()) / 4));
  int64_t words = layout.planes.front().bits;
  std::ranges::sort(
      quads, {}, [&](int64_t quad) { return std::pair(quad % words, quad); });
  return quads;
}

Dots Panel::describeDots(int64_t count, int64_t first, Dots::Operand getWeights,
                         Dots::Operand getInputs, bool sharesInputs) const {
  return {.count = count,
          .quads = listQuads(first),
          .getWeights = getWeights,
          .getInputs = getInputs,
          .largestDigit = reader.getLargestDigit(),
          .hasSignedDigits = reader.getDigitBits() == 8,
          .sharesInputs = sharesInputs};
}

/// The hardware's own prefetcher runs further ahead, into the L2 cache. It does
/// less well if these get before it.
void Panel::prefetchCodes(Expr stream, Expr block, Expr part,
                          int64_t parts) const {
  constexpr int64_t distance = 256, cacheLine = 64;
  int64_t bytes = layout.recordBytes / parts;
  Expr start = reader.skipStreams(stream).getRecordAddress(firstTile, block) +
               part * bytes;
  // A line that starts in an earlier part has been fetched with that.
  int64_t before = part.getInteger().value_or(0) * bytes;
  for (int64_t offset = roundUp(before, cacheLine) - before; offset < bytes;
       offset += cacheLine)
    prefetch(start + (distance + offset));
}

void Panel::prefetchFactor(const WeightLayout::FactorPlane &plane,
                           Expr block) const {
  constexpr int64_t distance = 192;
  for (int64_t stream = 0; stream < streams; ++stream)
    prefetch(reader.skipStreams(stream).getFactorAddress(plane, firstTile, 0,
                                                         block * blockSize) +
             distance);
}

} // namespace llmc::compiler::cpu
