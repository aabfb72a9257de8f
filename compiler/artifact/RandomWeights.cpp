// Chooses the bits that random weights are free to vary.

#include "compiler/artifact/RandomWeights.h"

#include "compiler/layout/WeightLayout.h"

using namespace mlir;
using namespace llmc;

/// Floats of either sign near `magnitude`, or integers that are all 1,
/// `fieldGroups` to a byte.
static schema::Fill makeFill(int64_t offset, int64_t size, Type type,
                             double magnitude, int64_t fieldGroups = 1) {
  unsigned width = 8 * compiler::getFieldBytes(type);
  APInt mask(width, 0), bits(width, fieldGroups == 2 ? 0x11 : 1);
  if (auto floats = dyn_cast<FloatType>(type)) {
    mask = APInt::getSignMask(width) |
           APInt::getLowBitsSet(width, floats.getFPMantissaWidth() - 1);
    bits = FloatAttr::get(type, magnitude).getValue().bitcastToAPInt() & ~mask;
  }
  auto repeat = [](const APInt &field) -> uint32_t {
    return APInt::getSplat(32, field).getZExtValue();
  };
  return schema::Fill(offset, size, repeat(mask), repeat(bits));
}

static void describeMatrix(llm::MatrixType matrix, int64_t start,
                           std::vector<schema::Fill> &fills) {
  compiler::WeightLayout layout(matrix);
  llm::QuantAttr format = layout.format;
  double magnitude = 0.5 / std::sqrt(matrix.getColumns());
  auto getBytes = [&](int64_t tileBytes) {
    return layout.streams * layout.getStreamBytes(tileBytes);
  };
  int64_t codeBytes = getBytes(layout.getTileBytes());
  if (format.hasIntegerCodes()) {
    fills.emplace_back(start, codeBytes, UINT32_MAX, 0);
    magnitude /= 1 << (format.getCodebook().empty() ? layout.codeBits - 1 : 7);
  } else {
    fills.push_back(makeFill(start, codeBytes, format.getCode(),
                             format.isPlain() ? magnitude : 1));
  }
  for (const compiler::WeightLayout::FactorPlane &plane : layout.factors)
    fills.push_back(
        makeFill(start + plane.offset, getBytes(plane.getTileBytes()),
                 plane.factor.getType(), magnitude, plane.fieldGroups));
}

void compiler::describeRandomWeights(plan::BufferOp buffer,
                                     std::vector<schema::Fill> &fills) {
  int64_t start = *buffer.getOffset();
  Type type = buffer.getContents().getType();
  auto matrix = dyn_cast<llm::MatrixType>(type);
  if (!matrix)
    return fills.push_back(
        makeFill(start, buffer.getSize(), getElementTypeOrSelf(type), 0.5));
  for (int64_t expert = 0; expert < matrix.getMatrices(); ++expert)
    describeMatrix(matrix, start + expert * WeightLayout(matrix).bytes, fills);
}
