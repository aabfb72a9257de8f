// Finds a kernel's operands, and deals its tiles out to tasks.

#include "compiler/codegen/Frame.h"

using namespace mlir;

namespace llmc::compiler {

Expr Team::combineNeighbours(Expr value, int64_t threads,
                             Combine combine) const {
  for (int64_t distance = 1; distance < threads; distance *= 2)
    value = combine(value, exchange(value, distance));
  return value;
}

Frame::Frame(const Traits &traits, plan::KernelOp kernel,
             ArrayRef<Expr> arguments, Expr task, Expr local)
    : traits(traits), fused(kernel.getFused()), schedule(*fused.getSchedule()),
      rows(convert(arguments[0], i32())), tasks(convert(arguments[1], i32())),
      task(convert(task, i32())), local(local) {
  SmallVector<Value> values(kernel.getBody().getArguments());
  for (Value result : fused.getBody().front().getTerminator()->getOperands())
    values.push_back(
        result.getDefiningOp<kernel::SegmentOp>()
            .getYielded()[cast<OpResult>(result).getResultNumber()]);
  for (auto [value, address] : llvm::zip_equal(values, arguments.drop_front(2)))
    setAddress(value, address);
}

Expr Frame::allocate(int64_t bytes) {
  Expr start = local + localBytes;
  localBytes += roundUp(bytes, 64);
  mostLocalBytes = std::max(mostLocalBytes, localBytes);
  return start;
}

Expr Frame::getRowAddress(Value rows, Expr token) const {
  return getAddress(rows) + wide(token) * getStorageBytes(rows.getType());
}

Expr Frame::getBlockAddress(Value blocks, Expr token, Expr block) const {
  BlocksLayout layout(cast<kernel::BlocksType>(blocks.getType()));
  return getAddress(blocks) + (wide(block) * rows + token) * layout.blockBytes;
}

Expr Frame::loadIndex(Value indices, Expr position) const {
  return loadConstant(i32(), getAddress(indices) + position * 4);
}

WeightReader Frame::getReader(Value matrix, Digits digits) const {
  return {traits, cast<llm::MatrixType>(matrix.getType()), getAddress(matrix),
          digits};
}

static int64_t countTiles(kernel::SegmentOp segment, int64_t columns) {
  return ceilDivide(segment.getWidth(), columns);
}

int64_t countTiles(kernel::FusedOp fused, int64_t columns) {
  int64_t tiles = 0;
  for (kernel::SegmentOp segment : fused.getSegments())
    tiles += countTiles(segment, columns);
  return tiles;
}

void Frame::forEachTile(Neighbours neighbours,
                        function_ref<void(kernel::SegmentOp, Tile)> body) {
  int64_t tokens = schedule.getTokens(), columns = schedule.getColumns();
  int64_t across = schedule.getTiles();
  Expr down = ceilDivide(rows, tokens);

  auto visit = [&](Expr number) {
    bool sharesTokens = neighbours == Neighbours::ShareTokens;
    Expr index = sharesTokens ? number % across : number / down;
    Expr firstToken = (sharesTokens ? number / across : number % down) * tokens;
    Expr count = tokens == 1 ? 1 : minimum(rows - firstToken, tokens);
    int64_t first = 0, sharedBytes = localBytes;
    for (kernel::SegmentOp segment : fused.getSegments()) {
      int64_t end = first + countTiles(segment, columns);
      when((first <= index) & (index < end), [&] {
        body(segment, {firstToken, count, (index - first) * columns});
      });
      first = end;
      localBytes = sharedBytes;
    }
  };
  if (schedule.getResident() == 0)
    return visit(task);
  auto getStart = [&](Expr number) {
    return convert(wide(number) * (down * across) / tasks, i32());
  };
  Expr start = getStart(task);
  loop(start, getStart(task + 1), 1, visit);
}

} // namespace llmc::compiler
