// Chooses a scale for each group of weights, and rounds them to codes.

#include "compiler/frontend/formats/Quantizer.h"

#include "compiler/frontend/formats/Floats.h"
#include "compiler/support/Error.h"
#include "support/WideVectors.h"

#include <bit>
#include <cmath>

namespace llmc::compiler {
namespace {

constexpr size_t candidates = 16;

/// The values of a code type.
struct Grid {
  float lowest, highest;
  /// Where on the grid the search tries to put a group's largest weight. That
  /// weight may have either sign, since a scale may be negative.
  std::array<float, candidates> peakPlaces;

  /// The nearest code. Adding and taking away 1.5 * 2^23 rounds to even, and
  /// unlike `nearbyint` it vectorizes on baseline x86-64.
  float round(float value) const {
    return std::min(std::max(value, lowest), highest) + 0x1.8p23F - 0x1.8p23F;
  }
};

// clang-format off
/// Most places are on the side that has the extra code.
constexpr Grid int4Grid{-8, 7, {-8.0, -8.2, -7.8, -8.4, -7.6, -8.6, -7.4, -8.8,
                                -7.2, -9.0, -7.0, -9.3, -6.8,  7.0,  7.3,  6.7}};
/// Symmetric, so that kernels can negate any code.
constexpr Grid int8Grid{-127, 127, {127, 126, 125, 124, 123, 122, 121, 120,
                                    119, 118, 117, 116, 115, 114, 113, 112}};
// clang-format on

/// The weight of the largest magnitude, or one that is not finite.
float findPeak(std::span<const float> group) {
  // With the sign in the lowest bit, floats order as their magnitudes do.
  uint32_t peak = 0;
  for (float weight : group)
    peak = std::max(peak, std::rotl(std::bit_cast<uint32_t>(weight), 1));
  return std::bit_cast<float>(std::rotr(peak, 1));
}

/// Large weights tend to meet large inputs, so the search counts an error in
/// `w` by `w * w` plus this many times the group's mean square.
constexpr float baseImportance = 6;

/// The first of the greatest, with no branch to mispredict. Positive floats
/// order as their bits do.
size_t findBest(const std::array<float, candidates> &fits) {
  auto bits = std::bit_cast<std::array<uint32_t, candidates>>(fits);
  uint32_t greatest = 0, matches = 0;
  for (uint32_t each : bits)
    greatest = std::max(greatest, each);
  for (size_t i = 0; i < candidates; ++i)
    matches |= uint32_t{bits[i] == greatest} << i;
  return std::countr_zero(matches);
}

/// Rounds a group, given as shares of its `peak`, once for each of
/// `peakPlaces`, and keeps the codes that are most nearly parallel to the
/// weights. The inner loop runs over the places, so it vectorizes with no
/// reduction.
[[gnu::always_inline]] inline float searchScale(const Grid &grid,
                                                std::span<const float> shares,
                                                float peak, float base) {
  // Dot products under the importance.
  float weightByWeight = 0;
  std::array<float, candidates> weightByCode{}, codeByCode{};
  for (float share : shares) {
    float importance = base + share * share;
    weightByWeight += importance * share * share;
    for (size_t i = 0; i < candidates; ++i) {
      float code = grid.round(share * grid.peakPlaces[i]);
      weightByCode[i] += importance * code * share;
      codeByCode[i] += importance * code * code;
    }
  }
  std::array<float, candidates> fits;
  for (size_t i = 0; i < candidates; ++i)
    fits[i] = weightByCode[i] * weightByCode[i] / codeByCode[i];
  // Least squares would shrink every group a little, and inputs that follow
  // the weights add that up. This scale leaves the error orthogonal to them.
  return peak * weightByWeight / weightByCode[findBest(fits)];
}

/// The last group of a row may be short.
template <typename T>
std::span<T> getGroup(std::span<T> row, size_t groupSize, size_t group) {
  return row.subspan(group * groupSize)
      .first(std::min(groupSize, row.size() - group * groupSize));
}

/// Each step takes the whole row, so that the chains of one group's divisions
/// and sums overlap the next one's.
[[gnu::always_inline]] inline void chooseScales(const Grid &grid,
                                                std::span<const float> row,
                                                size_t groupSize,
                                                std::span<float> scales) {
  std::vector<float> peaks(scales.size()), bases(scales.size());
  llvm::SmallVector<float, 0> storage;
  storage.resize_for_overwrite(row.size());
  std::span<float> shares = storage;
  for (size_t i = 0; i < scales.size(); ++i)
    peaks[i] = findPeak(getGroup(row, groupSize, i));
  for (size_t i = 0; i < scales.size(); ++i)
    std::ranges::transform(
        getGroup(row, groupSize, i), &shares[i * groupSize],
        [peak = peaks[i]](float weight) { return weight / peak; });
  for (size_t i = 0; i < scales.size(); ++i) {
    std::span group = getGroup(shares, groupSize, i);
    float sumOfSquares = 0;
    for (float share : group)
      sumOfSquares += share * share;
    bases[i] = baseImportance * sumOfSquares / static_cast<float>(group.size());
  }
  for (size_t i = 0; i < scales.size(); ++i)
    scales[i] = peaks[i] == 0
                    ? 0
                    : searchScale(grid, getGroup(shares, groupSize, i),
                                  peaks[i], bases[i]);
}

[[gnu::always_inline]] inline void
roundToCodes(const Grid &grid, std::span<const float> row, size_t groupSize,
             std::span<const float> scales, uint8_t *__restrict codes) {
  for (size_t i = 0; i < scales.size(); ++i) {
    float inverse = std::isnormal(scales[i]) ? 1 / scales[i] : 0;
    for (float weight : getGroup(row, groupSize, i))
      *codes++ = static_cast<int8_t>(grid.round(weight * inverse));
  }
}

/// `Scale` is the type in which scales are stored.
template <typename Scale>
class Quantizer : public MatrixReader {
public:
  Quantizer(std::unique_ptr<MatrixReader> floats, const StoredTensor &tensor,
            llm::QuantAttr format)
      : floats(std::move(floats)), tensor(tensor),
        groupSize(format.getScales().front().getColumns()),
        grid(format.getCode().isInteger(4) ? int4Grid : int8Grid) {}

  void read(int64_t row, MatrixRow &result) const override {
    thread_local std::vector<float> weights;
    floats->read(row, result);
    weights.resize(result.codes.size() / tensor.type.blockBytes);
    widen(tensor.type, result.codes.data(), weights);

    std::vector<float> scales(llvm::divideCeil(weights.size(), groupSize));
    support::withWideVectors(
        [&] { chooseScales(grid, weights, groupSize, scales); });
    result.factors.resize(1);
    result.factors[0].resize(scales.size() * sizeof(Scale));
    for (size_t i = 0; i < scales.size(); ++i) {
      auto stored = static_cast<Scale>(scales[i]);
      std::memcpy(&result.factors[0][i * sizeof stored], &stored,
                  sizeof stored);
      // Codes are rounded against the scale as stored, not as chosen.
      scales[i] = stored;
      if (!std::isfinite(scales[i]))
        fail("cannot quantize tensor {:?}: it holds the value {}. The "
             "checkpoint "
             "is probably damaged",
             tensor.name, findPeak(getGroup(std::span(weights), groupSize, i)));
    }
    result.codes.resize(weights.size());
    support::withWideVectors([&] {
      roundToCodes(grid, weights, groupSize, scales, result.codes.data());
    });
  }

private:
  std::unique_ptr<MatrixReader> floats;
  StoredTensor tensor;
  size_t groupSize;
  Grid grid;
};

} // namespace

bool canQuantizeTo(llm::QuantAttr format) {
  mlir::Type code = format.getCode();
  if (!(code.isSignedInteger(4) || code.isSignedInteger(8)) ||
      format.getFactors().size() != 1)
    return false;
  llm::FactorAttr scale = format.getScales().front();
  return scale.getRows() == 1 &&
         (scale.getType().isF16() || scale.getType().isF32());
}

std::unique_ptr<MatrixReader> quantize(std::unique_ptr<MatrixReader> floats,
                                       const StoredTensor &tensor,
                                       llm::QuantAttr format) {
  if (format.getScales().front().getType().isF16())
    return std::make_unique<Quantizer<_Float16>>(std::move(floats), tensor,
                                                 format);
  return std::make_unique<Quantizer<float>>(std::move(floats), tensor, format);
}

} // namespace llmc::compiler
