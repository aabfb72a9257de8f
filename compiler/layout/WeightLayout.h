// Where each bit of a packed matrix lies. The packer and the generators both
// ask here.

#pragma once

#include "dialects/kernel/Kernel.h"

namespace llmc::compiler {

/// Times a byte, a word that holds it four times.
inline constexpr uint32_t eachByte = 0x01010101;

/// A matrix is cut into *tiles* of 8 rows and *blocks* of 32 columns. The codes
/// of one block of one tile are a *record*; records follow each other along a
/// tile. Tiles are dealt out in turn to a few *streams*, which lie one after
/// another. Each factor comes after all the codes, in the same order.
///
/// Integer codes are cut into *planes* of 8, 4, 2 or 1 bits, so 6 = 4 + 2. A
/// row's share of a `b`-bit plane is `b` 32-bit words. Four adjacent columns
/// are a *quad*, and quad `q` is in word `q % b`, a column to a byte, shifted
/// left by `q / b * b`. One shift and one mask thus give the four bytes that a
/// dot-product or matrix instruction takes. For 4 bits:
///
///     word 0, bytes 0..3:  low nibbles columns 0..3,   high nibbles 16..19
///     word 1, bytes 0..3:  low nibbles columns 4..7,   high nibbles 20..23
///
/// Float codes are one plane, in column order.
///
/// Within a plane the rows take turns, `unit` bytes at a time. With 4, a
/// 256-bit load has a row in each lane. With 16, a GPU lane loads a row's whole
/// block, and eight rows are the 8 x 16 bytes that matrix instructions load.
class WeightLayout {
public:
  static constexpr int64_t tileRows = 8;
  static constexpr int64_t quads = kernel::blockSize / 4;

  struct CodePlane {
    int64_t bits;
    /// The lowest bit of the code that this plane holds.
    int64_t firstBit;
    /// From the start of a record.
    int64_t offset;
    int64_t unit;

    int64_t getRowBytes() const { return bits * kernel::blockSize / 8; }

    /// From the start of a record, for a row of the tile and a byte of that
    /// row.
    template <typename Index>
    Index getOffset(Index row, Index byte) const {
      return row * unit +
             (byte / unit * (unit * tileRows) + byte % unit + offset);
    }
  };

  /// Fields are whole bytes, ordered by tile, group of columns and row.
  /// Unsigned factors of up to four bits go two groups to a field, the first in
  /// the low nibble.
  struct FactorPlane {
    llm::FactorAttr factor;
    /// From the start of the matrix.
    int64_t offset;
    int64_t fieldBytes;
    int64_t fieldGroups;
    /// In a row.
    int64_t fields;

    int64_t getTileBytes() const { return fields * tileRows * fieldBytes; }

    /// From the start of the tile's fields.
    template <typename Index>
    Index getOffset(Index row, Index group) const {
      return (group / fieldGroups * tileRows + row) * fieldBytes;
    }
  };

  /// `type` must have a layout.
  explicit WeightLayout(llm::MatrixType type);

  int64_t getTileBytes() const { return blocks * recordBytes; }

  /// Of the codes or of one factor, which have `tileBytes` for each tile: the
  /// distance between two streams, and where a tile lies.
  int64_t getStreamBytes(int64_t tileBytes) const;
  template <typename Index>
  Index getTileOffset(Index tile, int64_t tileBytes) const {
    return tile % streams * getStreamBytes(tileBytes) +
           tile / streams * tileBytes;
  }

  /// Stored integer codes exceed the format's by this much: narrow ones are
  /// stored unsigned and 8-bit ones signed, as the instructions want them.
  int64_t getCodeBias() const;

  /// Adjacent columns of a block that share all their factors: 16 or 32.
  int64_t getGroupColumns() const {
    return getSharedColumns(kernel::blockSize);
  }
  /// The same, of a run of `most` columns that starts at a multiple of that.
  int64_t getSharedColumns(int64_t most) const;

  llm::QuantAttr format;
  int64_t codeBits;
  /// Rows are filled up to a multiple of 32, and columns too.
  int64_t tiles, blocks;
  int64_t recordBytes, streams;
  llvm::SmallVector<CodePlane> planes;
  /// In the order of `QuantAttr::getFactors()`.
  llvm::SmallVector<FactorPlane> factors;
  /// Of one matrix. Those of a stack lie one after another.
  int64_t bytes;
};

/// The bytes that hold one value of `type`, before and after packing.
int64_t getFieldBytes(mlir::Type type);

} // namespace llmc::compiler
