// Spells out what llm ops hide: quantized activations, routing, the cache,
// the splits of attention, and the step's arrays.

#include "compiler/layout/CacheFormats.h"
#include "compiler/layout/ValueLayout.h"
#include "compiler/passes/Domains.h"
#include "compiler/passes/Heads.h"
#include "compiler/passes/Passes.h"
#include "compiler/passes/WeightEdits.h"

#include <llvm/ADT/TypeSwitch.h>

using namespace mlir;
using namespace llmc;
using namespace llmc::compiler;
using kernel::StepArray;

namespace {

class Lowering {
public:
  Lowering(kernel::EntryOp entry, const PassOptions &options)
      : entry(entry), options(options),
        conventions(options.generator->getConventions()),
        domains(entry.getBody().front()),
        builder(entry.getLoc(), entry.getContext()) {}

  void run();

private:
  void lowerOp(Operation *op);
  Value lower(llm::InputOp input);
  Value lower(llm::LinearOp linear);
  Value lower(llm::RopeOp rope);
  Value lower(llm::AttentionOp attention);
  Value lower(llm::MixtureOp mixture);

  Value getStepArray(StepArray array);
  Value getTable(llm::RopeOp rope, ArrayRef<float> frequencies);
  Value permute(Value rows, ArrayRef<int32_t> columns);
  Value append(Value rows, kernel::CacheRole role, llm::AttentionOp attention);
  int64_t chooseSplits(int64_t keyHeads);
  void finishCaches();

  kernel::EntryOp entry;
  const PassOptions &options;
  Conventions conventions;
  Domains domains;
  ImplicitLocOpBuilder builder;
  /// Attention ops with the same keys or values share their cache.
  DenseMap<std::pair<Value, Type>, Value> caches;
  /// The bytes in a page of each pool: that of all tokens, and that of windows.
  std::array<int64_t, 2> pageBytes{};
  int64_t widestWindow = 0;

  /// Of the op at hand. Only those of an expert have routes.
  int64_t maxRows = 0;
  bool decodes = false;
  Value routes;
  SmallVector<Operation *> lowered;
};

} // namespace

void Lowering::run() {
  for (llm::AttentionOp attention : entry.getOps<llm::AttentionOp>())
    widestWindow =
        std::max<int64_t>(widestWindow, attention.getWindow().value_or(0));

  // Erasing comes last, so that no new op takes the address of one in
  // `domains`.
  for (Operation &op : entry.getOps()) {
    maxRows = entry.getMaxRows(domains.get(&op));
    decodes = maxRows != 0 && maxRows <= conventions.decodeBuckets.back();
    lowerOp(&op);
  }
  for (Operation *op : lowered)
    op->erase();
  finishCaches();
}

void Lowering::lowerOp(Operation *op) {
  builder.setInsertionPoint(op);
  builder.setLoc(op->getLoc());
  TypeSwitch<Operation *>(op)
      .Case<llm::InputOp, llm::LinearOp, llm::RopeOp, llm::AttentionOp,
            llm::MixtureOp>([&](auto known) {
        known.replaceAllUsesWith(lower(known));
        lowered.push_back(known);
      });
}

void Lowering::finishCaches() {
  for (auto append : entry.getOps<kernel::AppendOp>()) {
    kernel::CacheType type = append.getType();
    // An odd multiple of 4 KiB spreads a head's pages over a cache's sets.
    int64_t stride = roundUp(pageBytes[type.getWindow() != 0], 4096) | 4096;
    append.getResult().setType(builder.getType<kernel::CacheType>(
        type.getRole(), type.getHeads(), type.getHeadSize(), type.getUnit(),
        stride, type.getWindow(), type.getBits()));
  }
}

Value Lowering::getStepArray(StepArray array) {
  auto atStart = OpBuilder::atBlockBegin(&entry.getBody().front());
  return kernel::StepOp::create(atStart, entry.getLoc(), array);
}

Value Lowering::permute(Value rows, ArrayRef<int32_t> columns) {
  if (llvm::is_sorted(columns))
    return rows;
  return kernel::PermuteOp::create(
      builder, rows, makeConstant(*entry->getBlock(), columns), nullptr);
}

Value Lowering::lower(llm::InputOp input) {
  return getStepArray(input.getKind() == llm::InputKind::Tokens
                          ? StepArray::Tokens
                          : StepArray::Positions);
}

Value Lowering::lower(llm::LinearOp linear) {
  llm::QuantAttr format = linear.getWeight().getType().getFormat();
  Type code = builder.getF32Type();
  if (format.hasIntegerCodes() && !options.floatActivations &&
      !linear->hasAttr(keepsFloats))
    code = builder.getI8Type();
  else if (conventions.multipliesHalves && (routes ? !decodes : maxRows != 1))
    code = builder.getF16Type();

  // A few choices can read their token's row where it lies.
  Value input = linear.getInput();
  auto dispatch = input.getDefiningOp<kernel::DispatchOp>();
  bool isShared = dispatch && decodes;
  Value blocks = kernel::QuantizeOp::create(
      builder, builder.getType<kernel::BlocksType>(llm::getWidth(input), code),
      isShared ? dispatch.getInput() : input);
  return kernel::ProductOp::create(builder, linear.getType(), blocks,
                                   linear.getWeight(), routes, isShared);
}

/// Decode has few choices, which seldom share an expert, and saves the sort.
Value Lowering::lower(llm::MixtureOp mixture) {
  auto getType = [&](bool grouped) {
    return builder.getType<kernel::RoutesType>(mixture.getTop(),
                                               mixture.getExperts(), grouped);
  };
  routes = kernel::RouteOp::create(builder, getType(false), mixture.getScores(),
                                   mixture.getRenormalized());
  if (!decodes)
    routes = kernel::GroupOp::create(builder, getType(true), routes);

  Block &expert = mixture.getBody().front();
  expert.getArgument(0).replaceAllUsesWith(
      kernel::DispatchOp::create(builder, mixture.getInput(), routes));
  for (Operation &op :
       llvm::make_early_inc_range(expert.without_terminator())) {
    op.moveBefore(mixture);
    if (auto permute = dyn_cast<kernel::PermuteOp>(op))
      permute.getRoutesMutable().assign(routes);
    lowerOp(&op);
  }
  builder.setInsertionPoint(mixture);
  return kernel::CombineOp::create(builder,
                                   expert.getTerminator()->getOperand(0),
                                   std::exchange(routes, nullptr));
}

/// A frequency for each column, as `kernel.rotate` takes them.
Value Lowering::getTable(llm::RopeOp rope, ArrayRef<float> frequencies) {
  SmallVector<float> table(llm::getWidth(rope));
  for (auto [column, frequency] : llvm::enumerate(table))
    if (size_t inHead = column % rope.getHeadSize();
        inHead / 2 < frequencies.size())
      frequency = frequencies[inHead / 2] * (inHead % 2 ? 1.0F : -1.0F);
  return makeConstant(*entry->getBlock(), table);
}

Value Lowering::lower(llm::RopeOp rope) {
  int64_t width = llm::getWidth(rope), headSize = rope.getHeadSize();
  int64_t rotary = 2 * rope.getFrequencies().size();
  // Halves that pair-rope could not fold into weights are paired here, and put
  // back afterwards.
  bool halves = rope.getPairing() == llm::Pairing::Halves;
  SmallVector<int32_t> there(width), back(width);
  for (int64_t column = 0; column < width; ++column) {
    there[column] =
        halves ? llm::getPairedSource(column, headSize, rotary) : column;
    back[there[column]] = column;
  }
  Value paired = permute(rope.getInput(), there);
  Value positions = getStepArray(StepArray::Positions);
  Value table = getTable(rope, rope.getFrequencies()), variants, longTable;
  if (auto frequencies = rope.getLongFrequencies()) {
    variants = getStepArray(StepArray::RopeVariants);
    longTable = getTable(rope, *frequencies);
  }
  return permute(kernel::RotateOp::create(builder, paired, positions, table,
                                          variants, longTable),
                 back);
}

Value Lowering::append(Value rows, kernel::CacheRole role,
                       llm::AttentionOp attention) {
  int64_t headSize = attention.getHeadSize();
  bool slides = attention.getWindow().has_value();
  auto type = builder.getType<kernel::CacheType>(
      role, llm::getWidth(rows) / headSize, headSize, conventions.cacheUnit,
      /*stride=*/0, slides ? widestWindow : 0,
      getCacheBits(attention.getCache(), role));
  Value &cache = caches[{rows, type}];
  if (cache)
    return cache;
  Value slots =
      getStepArray(slides ? StepArray::WindowSlots : StepArray::Slots);
  cache =
      kernel::AppendOp::create(builder, type, rows, slots, pageBytes[slides]);
  pageBytes[slides] += getStorageBytes(type);
  return cache;
}

int64_t Lowering::chooseSplits(int64_t keyHeads) {
  if (conventions.attentionTasks == 0)
    return conventions.attentionSplits;
  // A quarter of the entry's tokens must be enough to fill the device.
  int64_t unsplit = keyHeads * ceilDivide(entry.getMaxTokens(), 4);
  return std::min(conventions.attentionSplits,
                  ceilDivide(conventions.attentionTasks, unsplit));
}

Value Lowering::lower(llm::AttentionOp attention) {
  int64_t headSize = attention.getHeadSize();
  IntegerAttr window = attention.getWindowAttr();
  bool slides = window != nullptr;
  Value keys = append(attention.getKey(), kernel::CacheRole::Keys, attention);
  Value values =
      append(attention.getValue(), kernel::CacheRole::Values, attention);
  Value positions = getStepArray(StepArray::Positions);
  Value pageLists = getStepArray(StepArray::PageLists);
  Value pageTable =
      getStepArray(slides ? StepArray::WindowPageTable : StepArray::PageTable);
  Value queryTiles = getStepArray(StepArray::QueryTiles);
  auto attend = [&](Type result) -> Value {
    return kernel::AttendOp::create(builder, result, attention.getQuery(), keys,
                                    values, positions, pageLists, pageTable,
                                    queryTiles, attention.getScaleAttr(),
                                    window, attention.getCapAttr());
  };
  if (!decodes)
    return attend(attention.getType());
  Value partials = attend(builder.getType<kernel::PartialsType>(
      llm::getWidth(attention) / headSize, headSize,
      chooseSplits(llm::getWidth(attention.getKey()) / headSize)));
  return kernel::MergeOp::create(builder, attention.getType(), partials,
                                 positions, window);
}

LogicalResult compiler::lowerOps(ModuleOp module, const PassOptions &options) {
  for (auto entry : module.getOps<kernel::EntryOp>())
    Lowering(entry, options).run();
  return success();
}
