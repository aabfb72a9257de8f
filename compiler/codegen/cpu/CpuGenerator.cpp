// Schedules and entry points of CPU kernels.

#include "compiler/codegen/QuantizedCache.h"
#include "compiler/codegen/Routing.h"
#include "compiler/codegen/cpu/Kernels.h"
#include "compiler/codegen/cpu/Probes.h"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

#include <numeric>

using namespace mlir;

namespace llmc::compiler {
namespace {

using kernel::Family;

/// A task runs on one thread, a whole block of columns at a time.
class Thread : public Team {
public:
  int64_t getChunk() const override { return kernel::blockSize; }
  void forEachChunk(Expr count, int64_t chunk,
                    function_ref<void(Expr, Expr)> body) const override {
    loop(0, count, chunk, [&](Expr offset) { body(offset, true); });
  }
  Expr sum(Expr value) const override { return value; }
  std::pair<Expr, Expr> scan(Expr value) const override { return {0, value}; }
  Expr exchange(Expr, int64_t) const override {
    llvm_unreachable("a thread holds whole blocks");
  }
};

struct Row {
  int64_t tokens, resident;
};

// Many tasks for each thread even out their speeds. A matmul's sums and one
// block of its inputs stay in the L1 cache.
constexpr Row matVec = {.tokens = 1, .resident = 16};
constexpr Row integerMatMul = {.tokens = 128, .resident = 32};
constexpr Row floatMatMul = {.tokens = 64, .resident = 32};
constexpr Row rowwise = {.tokens = 8, .resident = 4};
constexpr int64_t queryTile = 24, attentionSplits = 8;
/// A page's key heads lie side by side, and memory is faster in longer runs.
constexpr int64_t decodeKeyHeads = 4;

class CpuGenerator : public Generator {
public:
  explicit CpuGenerator(const CpuTraits &traits) : traits(traits) {}

  Conventions getConventions() const override {
    return {.decodeBuckets = {1},
            .queryTile = queryTile,
            .attentionSplits = attentionSplits,
            .cacheUnit = 1,
            .multipliesHalves = false};
  }

  kernel::LayoutAttr chooseLayout(llm::QuantAttr format) const override {
    // f16, and FP8 by way of it, converts eight adjacent values; all else is
    // shifted out of words.
    bool viaHalves = isa<Float16Type, Float8E4M3FNType>(format.getCode());
    return kernel::LayoutAttr::get(format.getContext(), viaHalves ? 2 : 4,
                                   cpu::streams);
  }

  kernel::ScheduleAttr chooseSchedule(kernel::FusedOp fused,
                                      int64_t maxRows) const override;

  /// A launch of one task costs no more than a call, so nothing is gained.
  kernel::ScheduleAttr choosePrologueSchedule(kernel::FusedOp) const override {
    return {};
  }

  KernelResources emit(plan::KernelOp kernel, ModuleOp module) const override;

  /// The runtime's own sampler serves a CPU.
  Routines emitRoutines(int64_t, ModuleOp module) const override {
    return {.probes = cpu::emitProbes(traits, module)};
  }

private:
  const CpuTraits &traits;
};

} // namespace

/// Paired products take turns, and each turn breaks off the streams of the
/// other. So their tiles are wider, as long as that leaves enough of them.
static int64_t chooseMatVecColumns(kernel::FusedOp fused) {
  constexpr int64_t widest = 128, fewestTiles = 32;
  int64_t columns = kernel::blockSize;
  if (fused.getProducts().size() > fused.getSegments().size())
    while (columns < widest && countTiles(fused, 2 * columns) >= fewestTiles)
      columns *= 2;
  return columns;
}

kernel::ScheduleAttr CpuGenerator::chooseSchedule(kernel::FusedOp fused,
                                                  int64_t maxRows) const {
  auto make = [&](Family family, Row row, int64_t columns, int64_t parts = 1) {
    return kernel::ScheduleAttr::get(
        fused.getContext(), family, row.tokens, columns,
        countTiles(fused, columns) * parts, row.resident, 0, 0, 0);
  };
  if (kernel::AttendOp attend = fused.getAttend()) {
    int64_t columns = attend.getGroup() * attend.getHeadSize();
    if (!attend.getPartials())
      return make(Family::PrefillAttention, {queryTile, 0}, columns);
    int64_t keyHeads = decodeKeyHeads;
    while (attend.getKeys().getType().getHeads() % keyHeads != 0)
      --keyHeads;
    return make(Family::DecodeAttention, {1, 0}, keyHeads * columns,
                attentionSplits);
  }
  if (auto products = fused.getProducts(); !products.empty()) {
    if (maxRows == 1)
      return make(Family::MatVec, matVec, chooseMatVecColumns(fused));
    bool isInteger =
        BlocksLayout(products.front().getInput().getType()).isInteger;
    return make(Family::MatMul, isInteger ? integerMatMul : floatMatMul,
                kernel::blockSize);
  }

  kernel::SegmentOp segment = fused.getSegments().front();
  if (fused.isRouting())
    return make(Family::Routing, {1, 0}, segment.getWidth());
  if (fused.isCacheStore())
    return make(Family::CacheStore, rowwise,
                cast<kernel::CacheType>(segment.getType(0)).getHeadSize());
  int64_t span = getNormSpan(segment.getBody().front());
  int64_t columns = 0;
  for (kernel::SegmentOp each : fused.getSegments())
    columns = std::gcd(
        columns, roundUp(each.getWidth(), span ? span : kernel::blockSize));
  return make(Family::Rowwise, rowwise, columns);
}

KernelResources CpuGenerator::emit(plan::KernelOp kernel,
                                   ModuleOp module) const {
  MLIRContext *context = module.getContext();
  Type pointer = LLVM::LLVMPointerType::get(context);
  Type word = IntegerType::get(context, 64);
  FunctionScope function(module, kernel.getSymName(), {pointer, pointer, word},
                         /*stackSpace=*/0);
  // Nothing else points into local memory, so its values may stay in registers.
  function.markUnaliased(1);

  Exprs arguments;
  for (size_t i = 0; i < 2 + kernel.getNumBuffers(); ++i)
    arguments.push_back(
        load(i < 2 ? word : pointer, function.getParameter(0) + 8 * i));
  Frame frame(traits, kernel, arguments, function.getParameter(2),
              function.getParameter(1));
  Thread thread;
  switch (frame.schedule.getFamily()) {
  case Family::Rowwise:
    emitRowwise(frame, thread);
    break;
  case Family::CacheStore:
    emitCacheStore(frame, thread, /*threads=*/1);
    break;
  case Family::Routing:
    emitRouting(frame, thread);
    break;
  case Family::MatVec:
  case Family::MatMul:
    cpu::emitProducts(frame, thread, traits);
    break;
  case Family::DecodeAttention:
  case Family::PrefillAttention:
    cpu::emitAttention(frame, thread, traits);
    break;
  }
  return {.localBytes = frame.getLocalBytes()};
}

std::unique_ptr<Generator> makeCpuGenerator(const CpuTraits &traits) {
  return std::make_unique<CpuGenerator>(traits);
}

} // namespace llmc::compiler
