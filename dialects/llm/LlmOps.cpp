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

int64_t WeightOp::getStoredRow(int64_t row) {
  if (auto paired = getPaired())
    row = getPairedSource(row, (*paired)[0], (*paired)[1]);
  return getFirstRow() + row % (getRows() / getRepeat());
}

LogicalResult WeightOp::verify() {
  if (isa<MatrixType>(getType()) ? getRepeat() != 1 : getTransposed())
    return emitOpError("can repeat only a vector, and transpose only a matrix");
  if (auto paired = getPaired()) {
    int64_t head = (*paired)[0], rotary = (*paired)[1];
    if (rotary <= 0 || rotary > head || rotary % 2 || getRows() % head)
      return emitOpError("pairs an even number of rows in each of whole heads");
  }
  return verifyDivides(*this, "repeat", getRepeat(), getRows());
}

LogicalResult EmbedOp::verify() {
  MatrixType table = getTable().getType();
  if (!table.getFormat().getPermutation().empty())
    return emitOpError("cannot read a permuted matrix");
  return verifyWidth(*this, "result", getResult(), table.getColumns());
}

LogicalResult LinearOp::verify() {
  MatrixType weight = getWeight().getType();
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
  return verifyDivides(*this, "head size", getHeadSize(), getWidth(getInput()));
}

LogicalResult AttentionOp::verify() {
  if (getHeadSize() > maxHeadSize)
    return emitOpError() << "takes head sizes up to " << maxHeadSize;
  if (failed(
          verifyDivides(*this, "head size", getHeadSize(), getWidth(getKey()))))
    return failure();
  return verifyDivides(*this, "key width", getWidth(getKey()),
                       getWidth(getQuery()));
}

LogicalResult AddOp::verify() {
  return verifyWidth(*this, "right operand", getRhs(), getWidth(getLhs()));
}

LogicalResult MulOp::verify() {
  return verifyWidth(*this, "right operand", getRhs(), getWidth(getLhs()));
}
