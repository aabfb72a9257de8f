// Verifiers of the llm ops.

#include "dialects/llm/Llm.h"

using namespace mlir;
using namespace llmc::llm;

static ParseResult parseFloats(OpAsmParser &parser, DenseF32ArrayAttr &floats) {
  return parser.parseCustomAttributeWithFallback(floats);
}

/// The attribute's own printer drops digits, which would change the model.
static void printFloats(OpAsmPrinter &printer, Operation *,
                        DenseF32ArrayAttr floats) {
  printer << "[";
  llvm::interleaveComma(floats.asArrayRef(), printer, [&](float value) {
    printer.printFloat(APFloat(value));
  });
  printer << "]";
}

#define GET_OP_CLASSES
#include "dialects/llm/Ops.cpp.inc"

static LogicalResult verifyWidth(Operation *op, StringRef role, Value tensor,
                                 int64_t expected) {
  if (getWidth(tensor) == expected)
    return success();
  return op->emitOpError() << "needs " << expected << " columns in its " << role
                           << ", not " << getWidth(tensor);
}

static LogicalResult verifyDivides(Operation *op, StringRef role, int64_t part,
                                   int64_t whole) {
  if (whole % part == 0)
    return success();
  return op->emitOpError() << role << " " << part << " does not divide "
                           << whole;
}

LogicalResult ModelOp::verifyRegions() {
  if (!isa<OutputOp>(getBody().front().back()))
    return emitOpError("must end in llm.output");
  for (EmbedOp embed : getOps<EmbedOp>()) {
    auto input = embed.getIndices().getDefiningOp<InputOp>();
    uint64_t rows = embed.getTable().getType().getRows();
    if (input && input.getKind() == InputKind::Positions &&
        rows < getContextLength())
      return embed.emitOpError() << "has " << rows << " rows for a context of "
                                 << getContextLength();
  }
  llvm::SmallDenseSet<uint64_t> limits;
  for (RopeOp rope : getOps<RopeOp>())
    if (auto limit = rope.getLongAfter())
      limits.insert(*limit);
  if (limits.size() > 1)
    return emitOpError("has RoPEs that change at different lengths");
  return success();
}

int64_t WeightOp::getRows() {
  if (auto matrix = dyn_cast<MatrixType>(getType()))
    return matrix.getRows();
  return getWidth(getResult());
}

int64_t llmc::llm::getPairedSource(int64_t index, int64_t headSize,
                                   int64_t rotary) {
  int64_t inHead = index % headSize;
  if (inHead >= rotary)
    return index;
  return index - inHead + inHead / 2 + inHead % 2 * (rotary / 2);
}

int64_t WeightOp::getStoredRow(int64_t row, int64_t expert) {
  if (auto paired = getPaired())
    row = getPairedSource(row, (*paired)[0], (*paired)[1]);
  if (auto picked = getPicked())
    return getFirstRow() +
           (*picked)[(expert * getRows() + row) % picked->size()];
  return getFirstRow() + row % (getRows() / getRepeat());
}

int64_t WeightOp::getRowsSpanned() {
  if (auto picked = getPicked())
    return int64_t{*llvm::max_element(*picked)} + 1;
  return getRows() / getRepeat();
}

int64_t WeightOp::getStoredColumns() {
  return getColumns() ? getColumns()->back()
                      : cast<MatrixType>(getType()).getColumns();
}

static LogicalResult verifyColumns(WeightOp weight) {
  auto matrix = dyn_cast<MatrixType>(weight.getType());
  int64_t first = weight.getFirstColumn(), stored = weight.getColumns()->back();
  if (!matrix || !matrix.getFormat().getPermutation().empty() || first < 0 ||
      stored < 0 || stored > maxExtent || first > stored - matrix.getColumns())
    return weight.emitOpError(
        "takes columns only from within a matrix that has no permutation");
  for (FactorAttr factor : matrix.getFormat().getFactors())
    if (int64_t skipped = first % factor.getColumns();
        skipped != 0 && skipped + matrix.getColumns() > factor.getColumns())
      return weight.emitOpError()
             << "cuts a block of " << factor.getColumns() << " columns";
  return success();
}

LogicalResult WeightOp::verify() {
  if (getColumns() && failed(verifyColumns(*this)))
    return failure();
  if (isa<MatrixType>(getType()) ? getRepeat() != 1 : getTransposed())
    return emitOpError("can repeat only a vector, and transpose only a matrix");
  if (auto paired = getPaired()) {
    int64_t head = (*paired)[0], rotary = (*paired)[1];
    if (rotary <= 0 || rotary > head || rotary % 2 || getRows() % head)
      return emitOpError("pairs an even number of rows in each of whole heads");
  }
  if (auto picked = getPicked()) {
    auto matrix = dyn_cast<MatrixType>(getType());
    int64_t count = std::ssize(*picked),
            lists = matrix ? matrix.getMatrices() : 1;
    if ((count != getRows() && count != lists * getRows()) ||
        *llvm::min_element(*picked) < 0 || getRepeat() != 1)
      return emitOpError(
          "picks a stored row for each row, and cannot also repeat");
  }
  return verifyDivides(*this, "repeat", getRepeat(), getRows());
}

LogicalResult EmbedOp::verify() {
  MatrixType table = getTable().getType();
  if (!table.getFormat().getPermutation().empty() || table.getExperts() != 0)
    return emitOpError("cannot read a permuted matrix or a stack");
  return verifyWidth(*this, "result", getResult(), table.getColumns());
}

LogicalResult LinearOp::verify() {
  MatrixType weight = getWeight().getType();
  auto mixture = dyn_cast<MixtureOp>((*this)->getParentOp());
  if (int64_t experts = mixture ? mixture.getExperts() : 0;
      weight.getExperts() != experts)
    return emitOpError() << "has weights for " << weight.getExperts()
                         << " experts, but chooses among " << experts;
  if (failed(verifyWidth(*this, "input", getInput(), weight.getColumns())))
    return failure();
  return verifyWidth(*this, "result", getResult(), weight.getRows());
}

LogicalResult NormOp::verify() {
  return verifyDivides(*this, "span", getSpan(), getWidth(getInput()));
}

LogicalResult RopeOp::verify() {
  if (getHeadSize() % 2 || getFrequencies().empty() ||
      2 * getFrequencies().size() > getHeadSize())
    return emitOpError("needs an even head size, and from one frequency to one "
                       "for each pair");
  if (getLongFrequencies().value_or(ArrayRef<float>()).size() !=
      (getLongAfter() ? getFrequencies().size() : 0))
    return emitOpError(
        "needs as many frequencies for long sequences as for short");
  return verifyDivides(*this, "head size", getHeadSize(), getWidth(getInput()));
}

LogicalResult AttentionOp::verify() {
  if (getHeadSize() > maxHeadSize)
    return emitOpError() << "takes head sizes up to " << maxHeadSize;
  if (getWindow() > INT32_MAX ||
      (getCap() && (!getCap()->isNormal() || getCap()->isNegative())))
    return emitOpError("needs a window that fits 32 bits, and a positive cap");
  if (failed(
          verifyDivides(*this, "head size", getHeadSize(), getWidth(getKey()))))
    return failure();
  return verifyDivides(*this, "key width", getWidth(getKey()),
                       getWidth(getQuery()));
}

LogicalResult MixtureOp::verifyRegions() {
  if (getExperts() > maxExperts ||
      std::cmp_greater(getTop(), std::min(getExperts(), maxChosenExperts)))
    return emitOpError() << "chooses up to " << maxChosenExperts
                         << " of its experts, and has up to " << maxExperts;
  Block &body = getBody().front();
  auto yield = dyn_cast<YieldOp>(body.back());
  if (body.getArgumentTypes() != TypeRange(getInput().getType()) || !yield ||
      yield.getAnswer().getType() != getType())
    return emitOpError("needs a body from its input's type to its result's");
  for (Operation &op : body) {
    if (isa<InputOp, WeightOp, ConstantOp, EmbedOp, RopeOp, AttentionOp,
            MixtureOp, ModelOp>(op))
      return op.emitOpError("cannot be part of an expert");
    for (Value operand : op.getOperands())
      if (isRows(operand.getType()) && operand.getParentBlock() != &body)
        return op.emitOpError("reads rows from outside its expert");
  }
  return success();
}

static LogicalResult verifyBinary(Operation *op, Value lhs, Value rhs) {
  return getWidth(rhs) == 1
             ? success()
             : verifyWidth(op, "right operand", rhs, getWidth(lhs));
}

LogicalResult AddOp::verify() {
  return verifyBinary(*this, getLhs(), getRhs());
}

LogicalResult MulOp::verify() {
  return verifyBinary(*this, getLhs(), getRhs());
}
