// Copies pages of the cache through a pipeline.

#include "compiler/codegen/gpu/PageStream.h"

using namespace mlir;

namespace llmc::compiler::gpu {

using kernel::pageTokens;
constexpr int64_t pieceBytes = Transfer::pieceBytes;

PageStream::PageStream(const ThreadBlock &block, const AttentionTask &task,
                       Expr buffers, int64_t stages)
    : block(block), task(task), buffers(buffers), stages(stages),
      dimensions(CacheLayout::padHead(task.headSize)),
      headBytes(getStageBytes(task.headSize) / 2),
      ahead(std::max<int64_t>(stages - 1, 1)) {
  if (!block.traits.limits.copiesAsync)
    for (int64_t i = 0;
         i < 2 * ceilDivide(headBytes / pieceBytes, block.threads); ++i)
      waiting.emplace_back(splat(0, pieceBytes / 4));
  for (int64_t page = 0; page < ahead; ++page)
    request(task.firstPage + page);
}

Expr PageStream::getBuffer(Expr page) const {
  return buffers + (page - task.firstPage) % stages * (2 * headBytes);
}

void PageStream::forEachPiece(function_ref<void(Expr)> body) const {
  block.forEachItem(headBytes / pieceBytes, [&](Expr piece, Expr active) {
    when(active, [&] { body(piece * pieceBytes); });
  });
}

void PageStream::request(Expr page) {
  when(page < task.endPage, [&] {
    Expr buffer = getBuffer(page);
    auto piece = waiting.begin();
    for (Expr head : {task.getKeys(page), task.getValues(page)}) {
      forEachPiece([&](Expr offset) {
        if (waiting.empty())
          block.traits.startCopy(buffer + offset, head + offset);
        else
          *piece++ = loadConstant(vectorOf(4, i32()), head + offset);
      });
      buffer = buffer + headBytes;
    }
  });
  block.traits.closeCopies();
}

/// Also frees the buffer of the page before.
void PageStream::receive() {
  block.traits.awaitCopies(ahead - 1);
  block.traits.barrier();
  if (waiting.empty())
    return;
  auto piece = waiting.begin();
  for (Expr head : {buffers, buffers + headBytes})
    forEachPiece([&](Expr offset) { store(*piece++, head + offset); });
  block.traits.barrier();
}

/// The rest of the last page may hold anything, and 0 times NaN is not 0.
void PageStream::clearUnwritten(Expr values, Expr written) const {
  constexpr int64_t unit = SharedMatrix::unit;
  Expr first = written / unit * dimensions + block.thread;
  loop(first, pageTokens / unit * dimensions, block.threads, [&](Expr piece) {
    Expr address = values + piece * pieceBytes;
    Expr halves = load(vectorOf(unit, integer(16)), address);
    store(choose(iota(unit) < written - piece / dimensions * unit, halves, 0),
          address);
  });
  block.traits.barrier();
}

void PageStream::forEachPage(
    function_ref<void(Expr, SharedMatrix, SharedMatrix)> body) {
  loop(task.firstPage, task.endPage, 1, [&](Expr page) {
    receive();
    Expr keys = getBuffer(page), values = keys + headBytes;
    Expr written = task.lastPosition + 1 - page * pageTokens;
    when(written < pageTokens, [&] { clearUnwritten(values, written); });
    request(page + ahead);
    body(page, {keys, pageTokens}, {values, dimensions});
  });
}

} // namespace llmc::compiler::gpu
