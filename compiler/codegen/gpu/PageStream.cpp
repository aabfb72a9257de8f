// Copies pages of the cache through a pipeline.

#include "compiler/codegen/gpu/PageStream.h"

using namespace mlir;

namespace llmc::compiler::gpu {

using kernel::pageTokens;
constexpr int64_t pieceBytes = Transfer::pieceBytes, unit = SharedMatrix::unit;

PageStream::Half::Half(Value cache, int64_t offset)
    : cache(cache), layout(cast<kernel::CacheType>(cache.getType())),
      offset(offset),
      pieceBytes(layout.isQuantized ? unit : Transfer::pieceBytes),
      pieces(layout.scalesOffset / pieceBytes) {}

PageStream::PageStream(Frame &frame, const ThreadBlock &block,
                       const AttentionTask &task, Expr buffers)
    : block(block), task(task), buffers(buffers),
      stages(frame.schedule.getStages()),
      dimensions(CacheLayout::padHead(task.headSize)),
      stageBytes(getStageBytes(task.headSize)),
      ahead(std::max<int64_t>(stages - 1, 1)),
      isAsync(copiesAsync(block.traits.limits, task.op)),
      halves{Half(task.op.getKeys(), 0),
             Half(task.op.getValues(), stageBytes / 2)} {
  for (Half &half : halves) {
    if (!isAsync)
      for (int64_t i = 0; i < ceilDivide(half.pieces, block.threads); ++i)
        half.waiting.emplace_back(splat(0, half.pieceBytes / 4));
    if (half.layout.isQuantized) {
      half.waitingScales.emplace(0);
      half.scales = frame.allocate(CacheLayout::scalesBytes);
    }
  }
  for (int64_t page = 0; page < ahead; ++page)
    request(task.firstPage + page);
}

Expr PageStream::getBuffer(Expr page) const {
  return buffers + (page - task.firstPage) % stages * stageBytes;
}

void PageStream::forEachPiece(const Half &half,
                              function_ref<void(Expr)> body) const {
  block.forEachItem(half.pieces, [&](Expr piece, Expr active) {
    when(active, [&] { body(piece); });
  });
}

void PageStream::forOwnScales(const Half &half,
                              function_ref<void(Expr)> body) const {
  if (half.layout.isQuantized)
    when(block.thread < CacheLayout::scalesBytes / 4,
         [&] { body(block.thread * 4); });
}

void PageStream::request(Expr page) {
  when(page < task.endPage, [&] {
    Expr buffer = getBuffer(page);
    for (Half &half : halves) {
      Expr head = task.getHead(half.cache, page);
      auto waiting = half.waiting.begin();
      forEachPiece(half, [&](Expr piece) {
        Expr offset = piece * half.pieceBytes;
        if (isAsync)
          block.traits.startCopy(buffer + half.offset + offset, head + offset);
        else
          *waiting++ =
              loadConstant(vectorOf(half.pieceBytes / 4, i32()), head + offset);
      });
      forOwnScales(half, [&](Expr offset) {
        *half.waitingScales =
            loadConstant(i32(), head + half.layout.scalesOffset + offset);
      });
    }
  });
  block.traits.closeCopies();
}

/// f16 from the signed codes in the low `bits` of each byte of `words`. From
/// 1024 up f16 counts in ones, so a code that is made unsigned can simply be
/// put in the low byte of that number.
static Expr widen(Expr words, int64_t bits) {
  constexpr int64_t base = 1024, highByteOfBase = 0x64;
  int64_t zero = 1 << (bits - 1);
  words = (words & (2 * zero - 1) * eachByte) ^ zero * eachByte;
  Type bytes = vectorOf(4, integer(8));
  Exprs pairs;
  for (int64_t i = 0; i < unit; i += 2)
    pairs.push_back(bitcast(pickLanes(bitcast(words[i / 4], bytes),
                                      Expr(highByteOfBase).as(bytes),
                                      {i % 4, 4, i % 4 + 1, 4}),
                            i32()));
  return bitcast(makeVector(pairs), vectorOf(unit, f16())) - (base + zero);
}

void PageStream::deliver(const Half &half, Expr piece, Expr words) const {
  const CacheLayout &layout = half.layout;
  auto getPlace = [&](Expr number) {
    return buffers + half.offset + number * pieceBytes;
  };
  if (!layout.isQuantized)
    return store(words, getPlace(piece));

  // A piece of keys is of one token, and one of values is of several.
  int64_t lines = dimensions * layout.bits / 8;
  Expr scales = layout.holdsKeys
                    ? load(f16(), half.scales + piece % pageTokens *
                                                    CacheLayout::halfBytes)
                    : load(vectorOf(unit, f16()),
                           half.scales + piece / lines * pieceBytes);
  if (layout.bits == 8)
    return store(widen(words, 8) * scales, getPlace(piece));
  constexpr int64_t distance = CacheLayout::nibbleDistance;
  Expr low = piece + piece / distance * distance;
  store(widen(words, 4) * scales, getPlace(low));
  store(widen(words >> 4, 4) * scales, getPlace(low + distance));
}

/// Also frees the buffer of the page before.
void PageStream::receive() {
  for (Half &half : halves)
    forOwnScales(half, [&](Expr offset) {
      store(*half.waitingScales, half.scales + offset);
    });
  block.traits.awaitCopies(ahead - 1);
  block.traits.barrier();
  if (isAsync)
    return;
  for (Half &half : halves) {
    auto waiting = half.waiting.begin();
    forEachPiece(half, [&](Expr piece) { deliver(half, piece, *waiting++); });
  }
  block.traits.barrier();
}

/// The rest of the last page may hold anything, and 0 times NaN is not 0.
void PageStream::clearUnwritten(Expr values, Expr written) const {
  Expr first = written / unit * dimensions + block.thread;
  loop(first, pageTokens / unit * dimensions, block.threads, [&](Expr piece) {
    Expr address = values + piece * pieceBytes;
    Expr bits = load(vectorOf(unit, integer(16)), address);
    store(choose(iota(unit) < written - piece / dimensions * unit, bits, 0),
          address);
  });
  block.traits.barrier();
}

void PageStream::forEachPage(
    function_ref<void(Expr, SharedMatrix, SharedMatrix)> body) {
  loop(task.firstPage, task.endPage, 1, [&](Expr page) {
    receive();
    Expr keys = getBuffer(page), values = keys + halves.back().offset;
    Expr written = task.lastPosition + 1 - page * pageTokens;
    when(written < pageTokens, [&] { clearUnwritten(values, written); });
    request(page + ahead);
    body(page, {keys, pageTokens}, {values, dimensions});
  });
}

} // namespace llmc::compiler::gpu
