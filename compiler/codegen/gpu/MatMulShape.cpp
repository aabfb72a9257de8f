// Derives a matmul's shape from its schedule and its formats.

#include "compiler/codegen/gpu/MatMulShape.h"

#include <numeric>

namespace llmc::compiler::gpu {

using kernel::blockSize;

MatMulShape::MatMulShape(const GpuTraits &traits, kernel::SegmentOp segment,
                         kernel::ScheduleAttr schedule)
    : limits(traits.limits), input(segment.getParentOp().getInput()),
      inputs(input.getType()),
      digits(inputs.isInteger ? Digits::Levelled : Digits::Stored),
      tokens(schedule.getTokens()), columns(schedule.getColumns()),
      depth(schedule.getDepth()) {
  llvm::SmallVector<WeightReader, 2> readers;
  for (kernel::ProductOp product : segment.getProducts()) {
    llm::MatrixType type = product.getWeight().getType();
    if (panels.empty() || panels.back().matrices.back().getType() != type) {
      panels.emplace_back();
      readers.emplace_back(traits, type, Expr(), digits);
    }
    panels.back().matrices.push_back(product.getWeight());
  }
  panelColumns = columns * panels.front().matrices.size();
  divideAmongWaves(schedule.getWaves());

  // A wave holds a span of all its weights in registers. The last step may
  // overlap the one before it, but only by whole spans.
  int64_t held = panels.size() * panelColumns / columnWaves;
  int64_t blocks = inputs.isInteger ? 4 * limits.waveColumns / held : 1;
  for (int64_t whole : {int64_t{4}, depth / slices, inputs.blocks % depth})
    blocks = std::gcd(std::max<int64_t>(blocks, 1), whole);
  span = blocks * blockSize;
  for (const WeightReader &reader : readers)
    span = reader.layout.getSharedColumns(span);
  placeOperands(readers);

  // A step of many tokens takes longer than a load does.
  pipeline.stages = schedule.getStages();
  pipeline.lead = tokens > 32 ? 1 : pipeline.stages - 1;
}

void MatMulShape::divideAmongWaves(int64_t waves) {
  // With fewer sums than this, a wave would do little but load.
  constexpr int64_t leastSums = 32 * waveLanes;
  int64_t share = limits.waveColumns / panels.size();
  columnWaves = std::min(panelColumns / std::max(share, fragmentRows), waves);
  tokenWaves = std::min(ceilDivide(tokens * limits.waveColumns, leastSums),
                        waves / columnWaves);
  slices = waves / (columnWaves * tokenWaves);
}

void MatMulShape::placeOperands(llvm::ArrayRef<WeightReader> readers) {
  auto zeros = llvm::map_range(readers, [](const WeightReader &reader) {
    return reader.getConstantZero();
  });
  if (inputs.isInteger && llvm::all_equal(zeros))
    zero = readers.front().getConstantZero().value_or(0);

  auto addTable = [&](int64_t lines, int64_t fields) {
    FloatTable table = {pipeline.carriedBytes, countSpans() * lines, fields};
    pipeline.carriedBytes += table.getBytes();
    return table;
  };
  pipeline.copiedBytes = tokens * getCodeRowBytes();
  for (auto [panel, reader] : llvm::zip_equal(panels, readers)) {
    bool hasScale = !reader.layout.factors.empty();
    panel.hasBase = reader.getConstantZero() != zero;
    panel.hasAddend = reader.hasAddend();
    panel.factors =
        addTable(panelColumns, hasScale + panel.hasBase + panel.hasAddend);
    panel.records = pipeline.copiedBytes;
    pipeline.copiedBytes += panelColumns / WeightLayout::tileRows * depth *
                            reader.layout.recordBytes;
    digitLimit = std::max(digitLimit, reader.getLargestDigit());
  }
  bool hasSum = llvm::any_of(panels, std::mem_fn(&Panel::hasBase));
  tokenFactors =
      addTable(tokens, countSpanBlocks() + (inputs.isInteger ? 1 + hasSum : 0));
}

int64_t MatMulShape::getSharedBytes() const {
  return std::max(pipeline.getSharedBytes(limits),
                  slices * countSumRows() * getSumRowBytes());
}

} // namespace llmc::compiler::gpu
