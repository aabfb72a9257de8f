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
      .Case([](RoutesType routes) { return routes.getExperts(); })
      .Case([&](RankedTensorType tensor) {
        return llm::isRows(tensor) ? tensor.getDimSize(1) : 0;
      })
      .Default(int64_t{0});
}

bool kernel::quantizesCache(Operation &op) {
  auto append = dyn_cast<AppendOp>(op);
  return append && append.getType().isQuantized();
}

ChunkRange::ChunkRange(Block &ops) {
  for (Operation &op : ops)
    narrow(&op);
}

void ChunkRange::narrow(Operation *op) {
  if (isa<QuantizeOp, RotateOp>(op))
    smallest = std::max(smallest, isa<RotateOp>(op) ? 2 : blockSize);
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
          .Case([](ConcatOp concat) {
            int64_t common = blockSize;
            for (Value part : concat.getParts().drop_back())
              common = std::gcd(common, getColumns(part));
            return common;
          })
          .Default(blockSize);
  largest = std::gcd(period, largest);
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

TypedValue<BlocksType> FusedOp::getInput() {
  return getProducts().front().getInput();
}

TypedValue<RoutesType> FusedOp::getRoutes() {
  SmallVector<ProductOp, 4> products = getProducts();
  return products.empty() ? nullptr : products.front().getRoutes();
}

static Operation &getFirstOp(FusedOp fused) {
  return fused.getSegments().front().getBody().front().front();
}

int64_t FusedOp::getExpertGroups() {
  auto group = dyn_cast<GroupOp>(getFirstOp(*this));
  TypedValue<RoutesType> routes = group ? group.getResult() : getRoutes();
  return routes && routes.getType().getGrouped() ? getColumns(routes) : 0;
}

bool FusedOp::isRouting() { return isa<RouteOp, GroupOp>(getFirstOp(*this)); }

bool FusedOp::isCacheStore() {
  return llvm::all_of(getSegments(), [](SegmentOp segment) {
    return quantizesCache(segment.getBody().front().front());
  });
}

AttendOp FusedOp::getAttend() { return dyn_cast<AttendOp>(getFirstOp(*this)); }

bool FusedOp::hasPrologue() {
  return !isa<SegmentOp>(getBody().front().front());
}

LogicalResult FusedOp::verifyRegions() {
  SmallVector<SegmentOp, 4> segments = getSegments();
  if (segments.empty())
    return emitOpError("needs a segment");
  auto getSpan = [](SegmentOp segment) -> uint64_t {
    auto norms = segment.getOps<llm::NormOp>();
    return norms.empty() ? 0 : (*norms.begin()).getSpan();
  };
  bool areNorms = getSpan(segments.front()) != 0 &&
                  llvm::all_equal(llvm::map_range(segments, getSpan));
  if (hasPrologue() || (segments.size() > 1 && !areNorms && !isCacheStore()))
    for (SegmentOp segment : segments)
      if (segment.getProducts().empty())
        return segment.emitOpError(
            "needs a product to share its kernel, or a norm like the others'");
  auto getInputs = [](ProductOp product) {
    return std::pair(product.getInput(), product.getRoutes());
  };
  if (!llvm::all_equal(llvm::map_range(getProducts(), getInputs)))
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

  for (Operation &op : getBody().front().without_terminator()) {
    if (op.getNumResults() != 1 || getColumns(op.getResult(0)) != getWidth())
      return op.emitOpError("is not as wide as its segment");
    if (quantizesCache(op) && getBody().front().getOperations().size() > 2)
      return op.emitOpError("quantizes, and so needs a segment of its own");
  }
  if (ChunkRange chunks(getBody().front()); chunks.isEmpty())
    return emitOpError() << "needs chunks of " << chunks.smallest
                         << " columns, but its heads allow only "
                         << chunks.largest;
  return success();
}

LogicalResult YieldOp::verify() {
  if (getValues().empty() ||
      getValues().getTypes() != (*this)->getParentOp()->getResultTypes())
    return emitOpError("must give its parent's results, one or more");
  if (llvm::SmallDenseSet<Value>(llvm::from_range, getValues()).size() !=
      getValues().size())
    return emitOpError(
        "gives a value twice, but each result has its own buffer");
  return success();
}

LogicalResult ConcatOp::verify() {
  if (llvm::sum_of(llvm::map_range(getParts(), getColumns)) !=
      getColumns(*this))
    return emitOpError("must be as wide as all its parts");
  return success();
}

LogicalResult ProductOp::verify() {
  llm::QuantAttr format = getWeight().getType().getFormat();
  if (getInput().getType().getCode().isInteger() && !format.hasIntegerCodes())
    return emitOpError("needs integer weights for integer activations");
  if (getColumns(getInput()) != getWeight().getType().getColumns() ||
      getColumns(getResult()) != getWeight().getType().getRows())
    return emitOpError("has operands that do not fit its matrix");
  if (getWeight().getType().getExperts() !=
      (getRoutes() ? getColumns(getRoutes()) : 0))
    return emitOpError("needs routes to the experts of its stack");
  if (getShared() && (!getRoutes() || getRoutes().getType().getGrouped()))
    return emitOpError(
        "can share an input only by routes that are not grouped");
  if (!format.getPermutation().empty())
    return emitOpError("leaves permutations to kernel.permute");
  return success();
}
