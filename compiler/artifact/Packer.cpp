// Packs codes into planes, and interleaves the rows of each tile.

#include "compiler/artifact/Packer.h"

#include "compiler/layout/ValueLayout.h"
#include "compiler/support/Error.h"

#include <bit>
#include <cstring>

using namespace llmc;
using namespace llmc::compiler;
using Bytes = std::vector<uint8_t>;

static constexpr int64_t tileRows = WeightLayout::tileRows;

/// Calls `body` with a power of two up to 16 as a compile-time constant. The
/// loops below run once for every weight, and need their sizes known.
template <int64_t size = 1>
static void withConstant(int64_t value, auto body) {
  if (value == size)
    body(std::integral_constant<int64_t, size>());
  else if constexpr (size < 16)
    withConstant<2 * size>(value, body);
}

/// One plane of a row of integer codes, block after block.
static void extractPlane(const WeightLayout &layout,
                         const WeightLayout::CodePlane &plane,
                         const Bytes &codes, Bytes &result) {

  // A bias is half of the codes' range, so adding it flips the top bit.
  uint32_t flip = std::abs(layout.getCodeBias()) * eachByte;
  int64_t firstBit = plane.firstBit, blocks = layout.blocks;
  result.resize(blocks * plane.getRowBytes());
  const uint8_t *from = codes.data();
  uint8_t *to = result.data();
  withConstant(plane.bits, [=](auto bits) {
    for (int64_t block = 0; block < blocks; ++block) {
      std::array<uint32_t, WeightLayout::quads> quads;
      std::array<uint32_t, bits> words{};
      std::memcpy(quads.data(), from + block * sizeof(quads), sizeof(quads));
      for (int64_t quad = 0; quad < WeightLayout::quads; ++quad)
        words[quad % bits] |=
            ((quads[quad] ^ flip) >> firstBit & ((1U << bits) - 1) * eachByte)
            << quad / bits * bits;
      std::memcpy(to + block * sizeof(words), words.data(), sizeof(words));
    }
  });
}

/// Copies `count` pieces of `size` bytes that lie together to places `stride`
/// apart.
static void spread(const uint8_t *from, int64_t size, int64_t count,
                   uint8_t *to, int64_t stride) {
  withConstant(size, [=](auto bytes) {
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(to + i * stride, from + i * bytes, bytes);
  });
}

/// Kernels would read an FP8 NaN as 480.
static void refuseNan(const Bytes &codes, llm::WeightOp weight) {
  if (llvm::count_if(codes, [](uint8_t code) { return (code & 0x7f) == 0x7f; }))
    fail("tensor {:?} holds a NaN, so the checkpoint is damaged",
         weight.getName().str());
}

static void joinNibbles(Bytes &fields) {
  fields.resize(roundUp(fields.size(), 2));
  for (size_t i = 0; i < fields.size() / 2; ++i)
    fields[i] = fields[2 * i] | fields[2 * i + 1] << 4;
  fields.resize(fields.size() / 2);
}

/// Leaves the columns that `weight` takes of a stored row.
static void cutColumns(llm::WeightOp weight, MatrixRow &row) {
  auto type = mlir::cast<llm::MatrixType>(weight.getType());
  int64_t first = weight.getFirstColumn(), end = first + type.getColumns();
  auto cut = [&](Bytes &fields, mlir::Type field, int64_t columns) {
    int64_t size = getFieldBytes(field);
    fields.resize(ceilDivide(end, columns) * size);
    fields.erase(fields.begin(), fields.begin() + first / columns * size);
  };
  cut(row.codes, type.getFormat().getCode(), 1);
  for (auto [factor, fields] :
       llvm::zip_equal(type.getFormat().getFactors(), row.factors))
    cut(fields, factor.getType(), factor.getColumns());
}

static void placePlane(const WeightLayout &layout,
                       const WeightLayout::CodePlane &plane, const Bytes &bytes,
                       int64_t row, uint8_t *tile) {
  uint8_t *start = tile + plane.getOffset<int64_t>(row, 0);
  int64_t units = plane.getRowBytes() / plane.unit,
          stride = plane.unit * tileRows;
  // With no other plane between them, the records are one long run of turns.
  if (layout.planes.size() == 1)
    return spread(bytes.data(), plane.unit, units * layout.blocks, start,
                  stride);
  for (int64_t block = 0; block < layout.blocks; ++block)
    spread(&bytes[block * plane.getRowBytes()], plane.unit, units,
           start + block * layout.recordBytes, stride);
}

void compiler::packTiles(llm::WeightOp weight, int64_t expert,
                         const MatrixReader &reader, int64_t firstTile,
                         int64_t endTile, ByteSink sink) {
  WeightLayout layout(mlir::cast<llm::MatrixType>(weight.getType()));
  int64_t tiles = endTile - firstTile;
  Bytes codes(tiles * layout.getTileBytes());
  std::vector<Bytes> factors;
  for (const WeightLayout::FactorPlane &plane : layout.factors)
    factors.emplace_back(tiles * plane.getTileBytes());

  MatrixRow source;
  Bytes extracted;
  int64_t endRow = std::min(endTile * tileRows, weight.getRows());
  for (int64_t row = firstTile * tileRows; row < endRow; ++row) {
    // These tiles too are gathered by stream, so that each is written at once.
    int64_t tile = row / tileRows - firstTile;
    int64_t slot = tile % layout.streams * (tiles / layout.streams) +
                   tile / layout.streams;
    int64_t inTile = row % tileRows;
    reader.read(weight.getStoredRow(row, expert), source);
    if (weight.getColumns())
      cutColumns(weight, source);
    source.codes.resize(layout.blocks * kernel::blockSize *
                        getFieldBytes(layout.format.getCode()));
    if (mlir::isa<mlir::Float8E4M3FNType>(layout.format.getCode()))
      refuseNan(source.codes, weight);
    bool isInteger = layout.format.hasIntegerCodes();
    for (const WeightLayout::CodePlane &plane : layout.planes) {
      if (isInteger)
        extractPlane(layout, plane, source.codes, extracted);
      placePlane(layout, plane, isInteger ? extracted : source.codes, inTile,
                 &codes[slot * layout.getTileBytes()]);
    }
    for (auto [plane, fields, packed] :
         llvm::zip_equal(layout.factors, source.factors, factors)) {
      if (plane.fieldGroups == 2)
        joinNibbles(fields);
      spread(fields.data(), plane.fieldBytes, fields.size() / plane.fieldBytes,
             &packed[slot * plane.getTileBytes() +
                     plane.getOffset<int64_t>(inTile, 0)],
             plane.getOffset<int64_t>(0, plane.fieldGroups));
    }
  }

  auto sinkStreams = [&](int64_t offset, llvm::ArrayRef<uint8_t> bytes) {
    size_t tileBytes = bytes.size() / tiles,
           share = bytes.size() / layout.streams;
    for (int64_t stream = 0; stream < layout.streams; ++stream)
      sink(offset + layout.getTileOffset(firstTile + stream, tileBytes),
           bytes.slice(stream * share, share));
  };
  sinkStreams(0, codes);
  for (auto [plane, packed] : llvm::zip_equal(layout.factors, factors))
    sinkStreams(plane.offset, packed);
}

static void sinkWords(llvm::ArrayRef<uint32_t> words, ByteSink sink) {
  sink(0, {reinterpret_cast<const uint8_t *>(words.data()), 4 * words.size()});
}

void compiler::packVector(llm::WeightOp weight, llvm::ArrayRef<float> stored,
                          ByteSink sink) {
  std::vector<uint32_t> words(weight.getRows());
  for (auto [index, word] : llvm::enumerate(words))
    word = std::bit_cast<uint32_t>(stored[weight.getStoredRow(index)]);
  sinkWords(words, sink);
}

void compiler::packConstant(llm::ConstantOp constant, ByteSink sink) {
  mlir::DenseElementsAttr bits =
      mlir::cast<mlir::DenseElementsAttr>(constant.getValue())
          .bitcast(mlir::IntegerType::get(constant.getContext(), 32));
  sinkWords(llvm::to_vector(bits.getValues<uint32_t>()), sink);
}
