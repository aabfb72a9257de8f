// Verifiers and accessors of the kernel ops.

#include "dialects/kernel/Kernel.h"

#include <llvm/ADT/TypeSwitch.h>

#include <numeric>

using namespace mlir;
using namespace llmc;
using namespace llmc::kernel;

#define GET_OP_CLASSES
#include "dialects/kernel/Ops.cpp.inc"

int64_t kernel::getColumns(Value value) {
  return TypeSwitch<Type, int64_t>(value.getType())
      .Case([](BlocksType blocks) { return blocks.getWidth(); })
      .Case<CacheType, PartialsType>(
          [](auto type) { return type.getHeads() * type.getHeadSize(); })
      .Default([&](Type) { return llm::getWidth(value); });
}

int64_t kernel::getSmallestChunk(Operation *op) {
  if (isa<QuantizeOp>(op))
    return blockSize;
  return isa<RotateOp>(op) ? 2 : 1;
}

int64_t kernel::getLargestChunk(Operation *op) {
  // Rows are padded to whole blocks, so their own end is no boundary.
  int64_t period =
      TypeSwitch<Operation *, int64_t>(op)
          .Case([](llm::NormOp norm) -> int64_t {
            int64_t span = norm.getSpan();
            return span == getColumns(norm) ? blockSize : span;
          })
          .Case([](AttendOp attend) { return attend.getHeadSize(); })
          .Case([](MergeOp merge) {
            return merge.getPartials().getType().getHeadSize();
          })
          .Default(blockSize);
  return std::gcd(period, blockSize);
}

SmallVector<SegmentOp, 4> FusedOp::getSegments() {
  return llvm::to_vector<4>(getOps<SegmentOp>());
}

SmallVector<ProductOp, 4> FusedOp::getProducts() {
  SmallVector<ProductOp, 4> products;
  for (SegmentOp segment : getSegments())
    products.append(segment.getProducts());
  return products;
}

AttendOp FusedOp::getAttend() {
  return dyn_cast<AttendOp>(getSegments().front().getBody().front().front());
}

bool FusedOp::hasPrologue() {
  return !isa<SegmentOp>(getBody().front().front());
}

LogicalResult FusedOp::verifyRegions() {
  SmallVector<SegmentOp, 4> segments = getSegments();
  if (segments.empty())
    return emitOpError("needs a segment");
  if (hasPrologue() || segments.size() > 1)
    for (SegmentOp segment : segments)
      if (segment.getProducts().empty())
        return segment.emitOpError("needs a product to share its kernel");
  auto getInput = [](ProductOp product) { return product.getInput(); };
  if (!llvm::all_equal(llvm::map_range(getProducts(), getInput)))
    return emitOpError("has products of different inputs");
  return success();
}

SmallVector<ProductOp, 4> SegmentOp::getProducts() {
  return llvm::to_vector<4>(getOps<ProductOp>());
}

OperandRange SegmentOp::getYielded() {
  return getBody().front().getTerminator()->getOperands();
}

int64_t SegmentOp::getWidth() { return getColumns(getResult(0)); }

LogicalResult SegmentOp::verifyRegions() {
  if (getProducts().size() > maxProducts)
    return emitOpError() << "has more than " << maxProducts << " products";
  int64_t smallest = 1, largest = blockSize;
  for (Operation &op : getBody().front().without_terminator()) {
    if (op.getNumResults() != 1 || getColumns(op.getResult(0)) != getWidth())
      return op.emitOpError("is not as wide as its segment");
    smallest = std::max(smallest, getSmallestChunk(&op));
    largest = std::min(largest, getLargestChunk(&op));
  }
  if (smallest > largest)
    return emitOpError() << "needs chunks of " << smallest
                         << " columns, but its heads allow only " << largest;
  return success();
}

LogicalResult YieldOp::verify() {
  if (getValues().empty() ||
      getValues().getTypes() != (*this)->getParentOp()->getResultTypes())
    return emitOpError("must give its parent's results, one or more");
  return success();
}

LogicalResult ProductOp::verify() {
  llm::QuantAttr format = getWeight().getType().getFormat();
  if (getInput().getType().getCode().isInteger() && !format.hasIntegerCodes())
    return emitOpError("needs integer weights for integer activations");
  if (!format.getPermutation().empty())
    return emitOpError("leaves permutations to kernel.permute");
  return success();
}
