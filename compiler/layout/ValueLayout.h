// How activations, caches and attention's partial results are stored.

#pragma once

#include "dialects/kernel/Kernel.h"

namespace llmc::compiler {

constexpr int64_t ceilDivide(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr int64_t roundUp(int64_t value, int64_t step) {
  return ceilDivide(value, step) * step;
}

/// Rows and vectors are stored in whole blocks, so that no load or store needs
/// a mask. Surplus columns may hold anything, but those of indices are zero.
constexpr int64_t padToBlocks(int64_t columns) {
  return roundUp(columns, kernel::blockSize);
}

/// Scaled codes come with four floats: the scale, and the sums of the block and
/// of its halves.
///
/// On a CPU those follow the codes, and block `b` of row `r` is number
/// `b * rows + r`. A loop over tokens then reads straight through memory. On a
/// GPU a row lies together, as `BlockAddress` says.
struct BlocksLayout {
  /// Integer blocks keep the sums of their values, to meet the zeros and
  /// offsets of weights. The sums are multiplied by this, the negated zero of a
  /// 4-bit code, so that the commonest format can add them as they are.
  static constexpr double sumFactor = -8;

  explicit BlocksLayout(kernel::BlocksType type)
      : isInteger(type.getCode().isInteger()),
        isScaled(!type.getCode().isF32()),
        codeBytes(type.getCode().getIntOrFloatBitWidth() / 8),
        scaleOffset(codeBytes * kernel::blockSize),
        blockBytes(scaleOffset + (isScaled ? 16 : 0)),
        blocks(ceilDivide(type.getWidth(), kernel::blockSize)) {}

  /// The sum of all 32 columns, or of the group of 16 that starts at `first`.
  int64_t getSumOffset(int64_t first, int64_t columns) const {
    return scaleOffset + (columns == kernel::blockSize ? 4 : 8 + first / 4);
  }

  bool isInteger, isScaled;
  int64_t codeBytes, scaleOffset, blockBytes, blocks;
};

/// A page holds each head apart, as a matrix whose *depth* is the axis that
/// attention sums over: dimensions for keys, tokens for values. Element
/// (line, depth) is at `[depth / unit][line][depth % unit]`, so that adjacent
/// lanes take adjacent lines and need no sum across lanes.
///
/// A quantized head ends with the f16 scales of its tokens. Tokens are written
/// apart, so two 4-bit codes that share a byte are of one token: of each 16
/// dimensions, the last 8 lie in the high nibbles of the first 8.
struct CacheLayout {
  static constexpr int64_t halfBytes = 2, nibbleDistance = 8;
  static constexpr int64_t scalesBytes = kernel::pageTokens * halfBytes;

  /// Surplus dimensions count as zero. In f16 they are never written.
  static int64_t padHead(int64_t headSize) { return roundUp(headSize, 16); }

  explicit CacheLayout(kernel::CacheType type)
      : holdsKeys(type.getRole() == kernel::CacheRole::Keys),
        isQuantized(type.isQuantized()), bits(type.getBits()),
        unit(type.getUnit()), dimensions(padHead(type.getHeadSize())),
        scalesOffset(dimensions * kernel::pageTokens * bits / 8),
        headBytes(scalesOffset + (isQuantized ? scalesBytes : 0)) {}

  /// From the start of a head, for a token of the page.
  template <typename Index>
  Index getOffset(Index token, Index dimension) const {
    if (bits == 4)
      return getIndex(dimension / (2 * nibbleDistance) * nibbleDistance +
                          dimension % nibbleDistance,
                      token, dimensions / 2, unit);
    return (holdsKeys ? getIndex(token, dimension, kernel::pageTokens, unit)
                      : getIndex(dimension, token, dimensions, unit)) *
           (bits / 8);
  }

  /// The number of an element in that order, for any matrix of `lines` lines.
  template <typename Index>
  static Index getIndex(Index line, Index depth, int64_t lines, int64_t unit) {
    return (depth / unit * lines + line) * unit + depth % unit;
  }

  /// Dimensions of one token that lie together.
  int64_t getRun() const {
    if (holdsKeys)
      return unit;
    return unit == 1 ? dimensions : 1;
  }

  bool holdsKeys, isQuantized;
  int64_t bits, unit, dimensions, scalesOffset, headBytes;
};

/// For each token, head and split: the weighted values, not yet divided; the
/// largest score, as a power of two; and the sum of the weights.
struct PartialsLayout {
  explicit PartialsLayout(kernel::PartialsType type)
      : maximumOffset(4 * CacheLayout::padHead(type.getHeadSize())),
        sumOffset(maximumOffset + 4), splitBytes(maximumOffset + 16),
        headBytes(splitBytes * type.getSplits()),
        rowBytes(headBytes * type.getHeads()) {}

  int64_t maximumOffset, sumOffset, splitBytes, headBytes, rowBytes;
};

/// An item for each choice, of 32-bit fields. Grouped routes have the first row
/// of each expert before them, and the end. Others lack the last two fields,
/// since their rows are their choices.
struct RoutesLayout {
  enum class Field { ExpertOfRow, WeightOfChoice, TokenOfRow, RowOfChoice };

  explicit RoutesLayout(kernel::RoutesType type)
      : itemBytes(type.getGrouped() ? 16 : 8),
        itemsOffset(type.getGrouped() ? roundUp(4 * (type.getExperts() + 1), 16)
                                      : 0),
        tokenBytes(itemsOffset + type.getTop() * itemBytes) {}

  template <typename Index>
  Index getOffset(Field field, Index item) const {
    return item * itemBytes + (itemsOffset + 4 * static_cast<int64_t>(field));
  }

  /// `tokenBytes` suffice for a step of one token, and so for any.
  int64_t itemBytes, itemsOffset, tokenBytes;
};

/// The bytes of a weight; of one page's share of a cache; or of one row of
/// anything else.
int64_t getStorageBytes(mlir::Type type);

} // namespace llmc::compiler
