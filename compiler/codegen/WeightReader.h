// Emits reads of a packed matrix. This is the only code that decodes formats;
// to the kernels, a weight is `scale * digit + base`.

#pragma once

#include "compiler/codegen/Traits.h"
#include "compiler/layout/WeightLayout.h"

namespace llmc::compiler {

/// Which integers stand for the codes.
enum class Digits {
  /// Narrow codes count from 0, which is the least work.
  Stored,
  /// The same; but narrow codes with zeros of their own are all brought to one
  /// zero by `Factors::level`, as if the format were symmetric.
  Levelled,
};

/// A null scale is 1, and a null base is 0.
struct Factors {
  Expr scale, base;
  /// What is added to a word of four digits to level them, if anything.
  Expr addend;

  Expr level(Expr digits) const {
    return addend.isNull() ? digits : digits + addend;
  }
  Expr apply(Expr digit) const;
};

/// Wherever a `row` of a tile is asked for, a null one reads all eight, as a
/// vector with a row in each lane.
class WeightReader {
public:
  WeightReader(const Traits &traits, llm::MatrixType type, Expr address,
               Digits digits);

  /// The matrix from `count` times `blocks` blocks further on. That distance is
  /// added to addresses last, so that a loop keeps all the rest of them.
  WeightReader skip(Expr count, int64_t blocks) const;
  /// Reads the tile `count` after each that is asked for, which must be of the
  /// first stream. This distance too is added last.
  WeightReader skipStreams(Expr count) const;

  Expr getRecordAddress(Expr tile, Expr block) const;
  Expr getFactorAddress(const WeightLayout::FactorPlane &plane, Expr tile,
                        Expr row, Expr column) const;

  /// Loading factors is apart from decoding them, so that work can go between.
  Exprs loadFactors(Expr tile, Expr row, Expr column) const;
  Factors decodeFactors(llvm::ArrayRef<Expr> fields) const;
  /// One of the layout's factors alone, as f32.
  Expr readFactor(size_t index, Expr tile, Expr row, Expr column) const;

  /// Digits are unsigned and this wide; or, if 8, signed.
  int64_t getDigitBits() const;
  /// The largest magnitude that a digit can have.
  int64_t getLargestDigit() const;
  bool hasAddend() const { return largestZero != 0; }
  /// The digit that stands for 0, if that is the same throughout the matrix.
  std::optional<int64_t> getConstantZero() const;

  const Traits &traits;
  const WeightLayout layout;
  Expr address;

private:
  friend class Record;

  Exprs loadFactor(size_t index, Expr tile, Expr row, Expr column) const;
  Expr decodeFactor(size_t index, llvm::ArrayRef<Expr> &fields) const;
  Expr restoreUnit(Expr value, std::optional<size_t> factor) const;
  std::pair<Expr, Exprs> findGroup(const WeightLayout::FactorPlane &plane,
                                   Expr column) const;

  llvm::SmallVector<std::pair<Expr, int64_t>, 2> skips;
  Expr skippedStreams = 0;
  /// The stored code of 0 before any zero factor.
  int64_t bias = 0;
  /// The zero that digits are levelled to, if they are.
  int64_t largestZero = 0;
};

/// The codes of one block of one tile, wherever the record has been copied to.
class Record {
public:
  Record(const WeightReader &reader, Expr address, Expr row)
      : reader(&reader), address(address), row(row) {}

  /// Loads the whole row at once, as widely as the layout allows. Quads must be
  /// literals afterwards.
  void preload(llvm::function_ref<Expr(mlir::Type, Expr address)> load);

  /// Takes the words of the first plane as they were loaded elsewhere. Quads
  /// must be literals afterwards.
  void setFirstPlane(Exprs words) { preloaded = {std::move(words)}; }

  /// Four integer digits in each 32-bit word, those of `quad + laneQuad`. Words
  /// that were loaded ahead are taken to be `laneQuad` further on already.
  Expr getDigits(Expr quad, Expr laneQuad = 0) const;
  /// The same, but left so many bits up in their bytes if that saves a shift.
  std::pair<Expr, int64_t> getRaisedDigits(int64_t quad) const;
  /// One digit of any format, as f32.
  Expr getDigit(Expr quad, Expr inQuad) const;

  /// For all eight rows of FP8 in units of 2: leaves the codes as f16 in twice
  /// a record's bytes at `buffer`, and reads a digit back.
  void stageHalves(Expr buffer) const;
  Expr getStagedDigit(Expr buffer, int64_t quad, int64_t inQuad) const;

private:
  Expr loadField(size_t plane, Expr byte, mlir::Type type) const;

  Expr moveToHalf(Expr pairs, Expr byte) const;
  Expr extendFloat8(Expr half) const;
  Expr getWord(size_t plane, Expr index) const;

  const WeightReader *reader;
  Expr address, row;
  llvm::SmallVector<Exprs, 2> preloaded;
};

} // namespace llmc::compiler
