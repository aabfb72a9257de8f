// The lane maps against the formulas of the PTX manual and of AMD's matrix
// instruction calculator.

#include "targets/amd/AmdTraits.h"
#include "targets/nvidia/NvidiaTraits.h"

#include <gtest/gtest.h>

using namespace llmc;
using namespace llmc::compiler;

/// `formula` takes a lane and one of its elements, of which a word has
/// `packed`.
static void expectMap(const LaneMap &map, int elements, int packed,
                      llvm::function_ref<Place<int>(int, int)> formula) {
  ASSERT_EQ(map.getElements() * packed, elements);
  for (int lane = 0; lane < waveLanes; ++lane) {
    for (int i = 0; i < elements; ++i) {
      Place origin = map.getOrigin<int64_t>(lane);
      Place offset = map.getOffset<int64_t>(i / packed);
      EXPECT_EQ(origin.row + offset.row, formula(lane, i).row);
      EXPECT_EQ((origin.column + offset.column) * packed + i % packed,
                formula(lane, i).column);
    }
  }
}

TEST(LaneMap, Mma) {
  for (const MatrixInstruction &mma : targets::getMmaInstructions()) {
    SCOPED_TRACE(mma.intrinsic);
    int p = mma.isInteger ? 4 : 2;
    expectMap(mma.a, mma.depth / 2, p, [&](int lane, int i) -> Place<int> {
      return {lane / 4 + 8 * (i / p % 2),
              p * (lane % 4) + i % p + 4 * p * (i / (2 * p))};
    });
    expectMap(mma.b, mma.depth / 4, p, [&](int lane, int i) -> Place<int> {
      return {lane / 4, p * (lane % 4) + i % p + 4 * p * (i / p)};
    });
    expectMap(mma.c, 4, 1, [](int lane, int i) -> Place<int> {
      return {lane / 4 + 8 * (i / 2), 2 * (lane % 4) + i % 2};
    });
  }
}

TEST(LaneMap, Wmma) {
  for (const MatrixInstruction &wmma : targets::getWmmaInstructions()) {
    SCOPED_TRACE(wmma.intrinsic);
    for (const LaneMap &operand : {wmma.a, wmma.b})
      expectMap(operand, 16, wmma.isInteger ? 4 : 2,
                [](int lane, int i) -> Place<int> { return {lane % 16, i}; });
    expectMap(wmma.c, 8, 1, [](int lane, int i) -> Place<int> {
      return {2 * i + lane / 16, lane % 16};
    });
  }
}
