// Changes which of a checkpoint's rows and columns an `llm.weight` names.

#include "compiler/passes/WeightEdits.h"

using namespace mlir;

namespace llmc::compiler {

llm::WeightOp takeWeight(OpOperand &use) {
  auto weight = use.get().getDefiningOp<llm::WeightOp>();
  if (!weight->hasOneUse()) {
    weight = cast<llm::WeightOp>(OpBuilder(weight).clone(*weight));
    use.set(weight);
  }
  return weight;
}

static void resize(llm::WeightOp weight, int64_t rows) {
  auto matrix = dyn_cast<llm::MatrixType>(weight.getType());
  weight.getResult().setType(
      matrix ? llm::MatrixType::get(rows, matrix.getColumns(),
                                    matrix.getFormat(), matrix.getExperts())
             : Type(llm::getVectorType(weight.getContext(), rows)));
}

/// `order` has lists of `rows` rows.
static void pickRows(OpOperand &use, ArrayRef<int32_t> order, int64_t rows) {
  if (auto constant = use.get().getDefiningOp<llm::ConstantOp>()) {
    auto values = constant.getValue().getValues<float>();
    return use.set(makeConstant(
        *constant->getBlock(),
        llvm::map_to_vector(order, [&](int32_t i) { return values[i]; })));
  }
  llm::WeightOp weight = takeWeight(use);
  ArrayRef<int32_t> before = weight.getPicked().value_or(ArrayRef<int32_t>());
  size_t lists =
      std::max(order.size() / rows, before.size() / weight.getRows());
  // Act-order picks millions of rows, too many to ask the op about each.
  bool isPlain = !weight.getPaired() && weight.getRepeat() == 1;
  SmallVector<int32_t> picked;
  for (size_t list = 0; list < lists; ++list) {
    size_t start = before.empty() ? 0 : list * weight.getRows() % before.size();
    for (int32_t row : order.slice(list * rows % order.size(), rows))
      if (isPlain)
        picked.push_back(before.empty() ? row : before[start + row]);
      else
        picked.push_back(weight.getStoredRow(row, list) - weight.getFirstRow());
  }
  weight.setPicked(picked);
  weight.setRepeat(1);
  weight.removePairedAttr();
  resize(weight, rows);
}

void reorderRows(OpOperand &use, ArrayRef<int32_t> order) {
  auto weight = use.get().getDefiningOp<llm::WeightOp>();
  pickRows(use, order, weight ? weight.getRows() : std::ssize(order));
}

void keepRows(OpOperand &use, int64_t begin, int64_t end) {
  auto weight = use.get().getDefiningOp<llm::WeightOp>();
  int64_t head = weight && weight.getPaired() ? weight.getPaired()->front() : 1;
  if (!weight || weight.getPicked() || weight.getRepeat() != 1 ||
      begin % head != 0 || end % head != 0)
    return pickRows(use, llvm::to_vector(llvm::seq<int32_t>(begin, end)),
                    end - begin);
  weight = takeWeight(use);
  weight.setFirstRow(weight.getFirstRow() + begin);
  resize(weight, end - begin);
}

void keepColumns(OpOperand &use, int64_t begin, int64_t end) {
  llm::WeightOp weight = takeWeight(use);
  auto matrix = cast<llm::MatrixType>(weight.getType());
  weight.setColumns(
      ArrayRef{weight.getFirstColumn() + begin, weight.getStoredColumns()});
  weight.getResult().setType(llm::MatrixType::get(
      matrix.getRows(), end - begin, matrix.getFormat(), matrix.getExperts()));
}

static Value makeConstant(Block &block, Type element, auto values) {
  auto builder = OpBuilder::atBlockBegin(&block);
  auto type = RankedTensorType::get(values.size(), element);
  return llm::ConstantOp::create(
      builder, block.getParentOp()->getLoc(), type,
      cast<DenseIntOrFPElementsAttr>(DenseElementsAttr::get(type, values)));
}

Value makeConstant(Block &block, ArrayRef<float> values) {
  return makeConstant(block, Float32Type::get(block.getParent()->getContext()),
                      values);
}

Value makeConstant(Block &block, ArrayRef<int32_t> values) {
  return makeConstant(
      block, IntegerType::get(block.getParent()->getContext(), 32), values);
}

} // namespace llmc::compiler
