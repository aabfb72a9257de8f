// Decodes codes and factors, for every format alike.

#include "compiler/codegen/WeightReader.h"

#include "compiler/codegen/Math.h"

namespace llmc::compiler {

static mlir::Type forRows(Expr row, mlir::Type element) {
  return row.isNull() ? vectorOf(WeightLayout::tileRows, element) : element;
}

static Expr getFirstRow(Expr row) { return row.isNull() ? 0 : row; }

Expr Factors::apply(Expr digit) const {
  if (scale.isNull())
    return digit;
  return base.isNull() ? digit * scale : multiplyAdd(digit, scale, base);
}

WeightReader::WeightReader(const Traits &traits, llm::MatrixType type,
                           Expr address, Digits digits)
    : traits(traits), layout(type), address(address) {
  if (!layout.format.hasIntegerCodes())
    return;
  bias = layout.getCodeBias();
  llm::FactorAttr zero = layout.format.getZero();
  if (digits == Digits::Levelled && getDigitBits() <= 6 && zero &&
      zero.getType().isUnsignedInteger() &&
      zero.getType().getIntOrFloatBitWidth() <= 6) {
    largestZero = (1 << zero.getType().getIntOrFloatBitWidth()) - 1;
  }
}

int64_t WeightReader::getDigitBits() const {
  return layout.format.getCodebook().empty() ? layout.codeBits : 8;
}

int64_t WeightReader::getLargestDigit() const {
  if (auto codebook = layout.format.getCodebook(); !codebook.empty())
    return std::max(-*llvm::min_element(codebook),
                    *llvm::max_element(codebook));
  int64_t bits = getDigitBits();
  return bits >= 8 ? 128 : (1 << bits) - 1 + largestZero;
}

std::optional<int64_t> WeightReader::getConstantZero() const {
  if ((layout.format.getZero() && !hasAddend()) ||
      !layout.format.getOffsets().empty())
    return std::nullopt;
  return bias + largestZero;
}

WeightReader WeightReader::skip(Expr count, int64_t blocks) const {
  WeightReader further = *this;
  further.skips.emplace_back(count, blocks);
  return further;
}

WeightReader WeightReader::skipStreams(Expr count) const {
  WeightReader further = *this;
  further.skippedStreams = wide(count);
  return further;
}

Expr WeightReader::getRecordAddress(Expr tile, Expr block) const {
  Expr record = address +
                layout.getTileOffset(wide(tile), layout.getTileBytes()) +
                block * layout.recordBytes;
  for (auto [count, blocks] : skips)
    record = record + wide(count) * (blocks * layout.recordBytes);
  return record + skippedStreams * layout.getStreamBytes(layout.getTileBytes());
}

/// The group of a column; and how far that moves on, in bytes, for the skips
/// that are whole fields.
std::pair<Expr, Exprs>
WeightReader::findGroup(const WeightLayout::FactorPlane &plane,
                        Expr column) const {
  int64_t groupColumns = plane.factor.getColumns();
  Exprs distances;
  for (auto [count, blocks] : skips) {
    int64_t columns = blocks * kernel::blockSize;
    if (columns % (groupColumns * plane.fieldGroups) == 0)
      distances.push_back(wide(count) *
                          plane.getOffset<int64_t>(0, columns / groupColumns));
    else
      column = column + count * columns;
  }
  return {column / groupColumns, distances};
}

Expr WeightReader::getFactorAddress(const WeightLayout::FactorPlane &plane,
                                    Expr tile, Expr row, Expr column) const {
  auto [group, distances] = findGroup(plane, column);
  Expr field = address + plane.offset +
               layout.getTileOffset(wide(tile), plane.getTileBytes()) +
               plane.getOffset(row, group);
  for (Expr distance : distances)
    field = field + distance;
  return field + skippedStreams * layout.getStreamBytes(plane.getTileBytes());
}

Exprs WeightReader::loadFactors(Expr tile, Expr row, Expr column) const {
  Exprs fields;
  for (size_t index = 0; index < layout.factors.size(); ++index)
    fields.append(loadFactor(index, tile, row, column));
  return fields;
}

Exprs WeightReader::loadFactor(size_t index, Expr tile, Expr row,
                               Expr column) const {
  const WeightLayout::FactorPlane &plane = layout.factors[index];
  Exprs fields;
  fields.push_back(
      loadConstant(forRows(row, integer(8 * plane.fieldBytes)),
                   getFactorAddress(plane, tile, getFirstRow(row), column)));
  // A nibble's place follows its byte.
  if (plane.fieldGroups == 2)
    fields.push_back(findGroup(plane, column).first % 2 * 4);
  return fields;
}

/// Takes what `loadFactor` gave from the front of `fields`.
static Expr takeField(const WeightLayout::FactorPlane &plane,
                      llvm::ArrayRef<Expr> &fields) {
  Expr field = fields.consume_front();
  if (plane.fieldGroups == 1)
    return field;
  return convert(field, i32()) >> convert(fields.consume_front(), i32()) & 0xf;
}

/// By way of f16, an FP8 code comes out 256 times too small. The first factor
/// makes up for that at little cost; where there is none, the digit must.
Expr WeightReader::restoreUnit(Expr value, std::optional<size_t> factor) const {
  bool restores = factor ? *factor == 0 : layout.factors.empty();
  return restores && mlir::isa<mlir::Float8E4M3FNType>(layout.format.getCode())
             ? value * 256
             : value;
}

Expr WeightReader::decodeFactor(size_t index,
                                llvm::ArrayRef<Expr> &fields) const {
  const WeightLayout::FactorPlane &plane = layout.factors[index];
  return restoreUnit(
      decodeField(traits, takeField(plane, fields), plane.factor.getType()),
      index);
}

Factors WeightReader::decodeFactors(llvm::ArrayRef<Expr> fields) const {
  size_t next = 0;
  auto multiplyNext = [&](size_t count) {
    Expr product;
    for (size_t end = next + count; next < end; ++next) {
      Expr factor = decodeFactor(next, fields);
      product = product.isNull() ? factor : product * factor;
    }
    return product;
  };
  Expr scale = multiplyNext(layout.format.getScales().size());
  Expr zero = largestZero, addend;
  if (hasAddend())
    addend = (largestZero -
              convert(takeField(layout.factors[next++], fields), i32())) *
             eachByte;
  else
    zero = multiplyNext(layout.format.getZero() ? 1 : 0);
  Expr base = multiplyNext(layout.format.getOffsets().size());

  if (!zero.isNull() || bias != 0) {
    Expr negated = zero.isNull() ? -bias : -bias - zero;
    base = base.isNull() ? scale * negated : multiplyAdd(scale, negated, base);
  }
  return {scale, base, addend};
}

Expr WeightReader::readFactor(size_t index, Expr tile, Expr row,
                              Expr column) const {
  Exprs loaded = loadFactor(index, tile, row, column);
  llvm::ArrayRef<Expr> fields = loaded;
  return decodeFactor(index, fields);
}

void Record::preload(llvm::function_ref<Expr(mlir::Type, Expr)> load) {
  for (const WeightLayout::CodePlane &plane : reader->layout.planes) {
    Exprs &words = preloaded.emplace_back();
    for (int64_t byte = 0; byte < plane.getRowBytes(); byte += plane.unit) {
      Expr unit = load(vectorOf(plane.unit / 4, i32()),
                       address + plane.getOffset<Expr>(row, byte));
      for (int64_t word = 0; word < unit.getLanes(); ++word)
        words.push_back(unit[word]);
    }
  }
}

Expr Record::loadField(size_t plane, Expr byte, mlir::Type type) const {
  return load(
      forRows(row, type),
      address + reader->layout.planes[plane].getOffset(getFirstRow(row), byte));
}

Expr Record::getWord(size_t plane, Expr index) const {
  if (plane < preloaded.size())
    return preloaded[plane][*index.getInteger()];
  return loadField(plane, index * 4, i32());
}

Expr Record::getDigits(Expr quad, Expr laneQuad) const {
  if (auto codebook = reader->layout.format.getCodebook(); !codebook.empty())
    return reader->traits.lookUpNibbles(codebook, getWord(0, quad % 4),
                                        quad / 4);
  Expr codes;
  for (auto [index, plane] : llvm::enumerate(reader->layout.planes)) {
    Expr own = index < preloaded.size() ? quad : quad + laneQuad;
    Expr word = getWord(index, own % plane.bits);
    Expr mask = ((1 << plane.bits) - 1) * eachByte;
    Expr shift = own / plane.bits * plane.bits;
    Expr part =
        (reader->hasAddend() && plane.bits == 4 && shift.getInteger() == 4
             ? reader->traits.getHighNibbles(word)
             : word >> shift & mask)
        << plane.firstBit;
    codes = codes.isNull() ? part : codes | part;
  }
  return codes;
}

std::pair<Expr, int64_t> Record::getRaisedDigits(int64_t quad) const {
  int64_t bits = reader->layout.planes.front().bits;
  if (bits != reader->getDigitBits())
    return {getDigits(quad), 0};
  int64_t shift = quad / bits * bits;
  return {getWord(0, quad % bits) & ((1 << bits) - 1) * eachByte << shift,
          shift};
}

Expr Record::getDigit(Expr quad, Expr inQuad) const {
  const WeightLayout &layout = reader->layout;
  if (layout.format.hasIntegerCodes())
    return convert(shiftRightSigned(getDigits(quad) << (24 - inQuad * 8), 24),
                   f32());

  // FP8 codes are read in pairs.
  int64_t bytes = std::max<int64_t>(layout.codeBits / 8, 2);
  mlir::Type type = integer(8 * bytes);
  Expr byte = (quad * 4 + inQuad) * (layout.codeBits / 8) / bytes * bytes;
  Expr field = layout.planes.front().unit < 4
                   ? loadField(0, byte, type)
                   : convert(getWord(0, byte / 4) >> (byte % 4 * 8), type);
  if (layout.codeBits > 8)
    return decodeField(reader->traits, field, layout.format.getCode());
  return extendFloat8(moveToHalf(field, inQuad % 2));
}

/// With a zero after its sign, an f8E4M3FN that is no NaN is an f16.
Expr Record::moveToHalf(Expr pairs, Expr byte) const {
  return reader->traits.scaleByte(pairs, byte) & 0xbf80;
}

Expr Record::extendFloat8(Expr half) const {
  return reader->restoreUnit(reader->traits.extendHalf(half), std::nullopt);
}

void Record::stageHalves(Expr buffer) const {
  constexpr int64_t lanes = 2 * WeightLayout::tileRows;
  for (int64_t quad = 0; quad < WeightLayout::quads; ++quad) {
    Expr pairs = load(vectorOf(lanes, integer(16)), address + quad * 2 * lanes);
    for (int64_t byte : {0, 1})
      store(moveToHalf(pairs, byte), buffer + (2 * quad + byte) * 2 * lanes);
  }
}

Expr Record::getStagedDigit(Expr buffer, int64_t quad, int64_t inQuad) const {
  int64_t place = quad * 4 + inQuad % 2 * 2 + inQuad / 2;
  return extendFloat8(load(forRows(row, integer(16)),
                           buffer + place * 2 * WeightLayout::tileRows));
}

} // namespace llmc::compiler
