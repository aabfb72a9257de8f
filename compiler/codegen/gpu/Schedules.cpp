// The schedules of GPU kernels that have no product. They follow from shapes;
// none has been timed.

#include "compiler/codegen/gpu/Kernels.h"

namespace llmc::compiler::gpu {
namespace {

using kernel::Family;

struct Schedule {
  Family family;
  int64_t tokens, columns, waves;
};

} // namespace

Conventions getConventions() {
  return {.decodeBuckets = {1, 16},
          .prefillBuckets = {128},
          .queryTile = queryTile,
          .attentionSplits = 64,
          // About two for each multiprocessor of the largest cards.
          .attentionTasks = 256,
          .cacheUnit = 8,
          .multipliesHalves = true};
}

static Schedule scheduleRowwise(kernel::SegmentOp segment) {
  constexpr int64_t waveColumns = 4 * waveLanes;
  int64_t columns = getNormSpan(segment.getBody().front());
  if (columns == 0)
    columns = std::min(padToBlocks(segment.getWidth()), 2 * waveColumns);
  return {Family::Rowwise, 1, columns,
          std::min<int64_t>(ceilDivide(columns, waveColumns), 8)};
}

/// A thread takes an expert to rank, or a token to sort.
static Schedule scheduleRouting(kernel::FusedOp fused) {
  int64_t experts = fused.getSegments().front().getWidth();
  return {Family::Routing, 1, experts,
          fused.getExpertGroups()
              ? 8
              : std::min<int64_t>(ceilDivide(experts, waveLanes), 8)};
}

/// A wave takes one head of one token.
static Schedule scheduleCacheStore(kernel::FusedOp fused) {
  auto cache = llvm::cast<kernel::CacheType>(fused.getResult(0).getType());
  return {Family::CacheStore, 1, cache.getHeadSize(), 1};
}

kernel::ScheduleAttr chooseSchedule(const GpuLimits &limits,
                                    kernel::FusedOp fused) {
  if (fused.getAttend())
    return chooseAttentionSchedule(limits, fused);
  Schedule schedule = fused.isRouting() ? scheduleRouting(fused)
                      : fused.isCacheStore()
                          ? scheduleCacheStore(fused)
                          : scheduleRowwise(fused.getSegments().front());
  return kernel::ScheduleAttr::get(
      fused.getContext(), schedule.family, schedule.tokens, schedule.columns,
      countTiles(fused, schedule.columns), /*resident=*/0, schedule.waves,
      /*depth=*/0, /*stages=*/0);
}

} // namespace llmc::compiler::gpu
