// Layouts give every element a place of its own, and the packer puts it there.

#include "compiler/artifact/Packer.h"
#include "compiler/layout/ValueLayout.h"

#include <gtest/gtest.h>
#include <mlir/IR/OwningOpRef.h>

#include <random>
#include <set>

using namespace llmc;
using namespace llmc::compiler;

namespace {

struct Layout : testing::Test {
  Layout() { context.loadDialect<kernel::KernelDialect>(); }

  llm::MatrixType getMatrix(int64_t rows, int64_t columns, int bits,
                            int64_t unit) {
    auto format = llm::QuantAttr::get(
        builder.getIntegerType(bits, /*isSigned=*/false),
        builder.getAttr<llm::FactorAttr>(builder.getF16Type(), 1, 32));
    return builder.getType<llm::MatrixType>(
        rows, columns, format, /*experts=*/0,
        builder.getAttr<kernel::LayoutAttr>(unit, /*streams=*/16 / unit));
  }

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  mlir::OpBuilder builder{&context};
};

/// The same random codes each time that a row is read.
struct RandomCodes : MatrixReader {
  RandomCodes(int64_t columns, int bits) : columns(columns), bits(bits) {}

  void read(int64_t row, MatrixRow &result) const override {
    std::mt19937 random(row);
    result.codes.resize(columns);
    for (uint8_t &code : result.codes)
      code = random() % (1U << bits);
    result.factors.assign(1, std::vector<uint8_t>(2 * ceilDivide(columns, 32)));
  }

  int64_t columns;
  int bits;
};

} // namespace

TEST_F(Layout, FourBitsTakeWhatGgufTakes) {
  // A block of Q4_0 is 18 bytes.
  EXPECT_EQ(WeightLayout(getMatrix(64, 4096, 4, 16)).bytes, 64 * 128 * 18);
}

TEST_F(Layout, CodesAreWhereTheHeaderSays) {
  constexpr int64_t rows = 51, columns = 172;
  for (int bits = 1; bits <= 8; ++bits) {
    for (int64_t unit : {4, 16}) {
      llm::MatrixType type = getMatrix(rows, columns, bits, unit);
      WeightLayout layout(type);
      mlir::OwningOpRef<llm::WeightOp> weight(
          llm::WeightOp::create(builder, builder.getUnknownLoc(), type, "w"));
      RandomCodes reader(columns, bits);
      std::vector<uint8_t> packed(layout.bytes);
      for (int64_t tile = 0; tile < layout.tiles; tile += 4)
        packTiles(*weight, /*expert=*/0, reader, tile, tile + 4,
                  [&](uint64_t offset, llvm::ArrayRef<uint8_t> bytes) {
                    ASSERT_LE(offset + bytes.size(), packed.size());
                    llvm::copy(bytes, &packed[offset]);
                  });

      MatrixRow source;
      for (int64_t row = 0; row < rows; ++row) {
        reader.read(row, source);
        for (int64_t column = 0; column < columns; ++column) {
          int64_t record =
              layout.getTileOffset(row / 8, layout.getTileBytes()) +
              column / 32 * layout.recordBytes;
          int64_t quad = column % 32 / 4;
          int code = 0;
          for (const WeightLayout::CodePlane &plane : layout.planes) {
            uint8_t byte =
                packed[record + plane.getOffset(row % 8, quad % plane.bits * 4 +
                                                             column % 4)];
            code |= (byte >> quad / plane.bits * plane.bits) % (1 << plane.bits)
                    << plane.firstBit;
          }
          ASSERT_EQ(code, static_cast<uint8_t>(source.codes[column] +
                                               layout.getCodeBias()))
              << bits << " bits, unit " << unit << ", at " << row << ", "
              << column;
        }
      }
    }
  }
}

TEST_F(Layout, CacheElementsFillAHead) {
  for (auto role : {kernel::CacheRole::Keys, kernel::CacheRole::Values}) {
    for (int64_t unit : {1, 8}) {
      CacheLayout layout(
          builder.getType<kernel::CacheType>(role, 1, 80, unit, 0, 0, 16));
      std::set<int64_t> offsets;
      for (int64_t token = 0; token < kernel::pageTokens; ++token)
        for (int64_t dimension = 0; dimension < 80; ++dimension)
          offsets.insert(layout.getOffset(token, dimension));
      EXPECT_EQ(offsets.size(), 80 * kernel::pageTokens);
      EXPECT_EQ(*offsets.rbegin(), layout.headBytes - 2);
    }
  }
}
