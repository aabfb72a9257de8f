// What matvec and matmul share on a CPU: tiles and their sums.

#include "compiler/codegen/cpu/Kernels.h"

using namespace mlir;

namespace llmc::compiler::cpu {

using kernel::blockSize;

void prefetch(Expr address) {
  intrinsic("llvm.prefetch", {},
            {address, /*write=*/0, /*locality=*/3, /*data=*/1});
}

/// A tile may be several blocks wide. Each product then takes all of them
/// before the next begins, so that its streams are broken off less often.
void emitProducts(Frame &frame, const Team &team, const CpuTraits &traits) {
  auto emit = frame.schedule.getFamily() == kernel::Family::MatVec ? emitMatVec
                                                                   : emitMatMul;
  int64_t columns = frame.schedule.getColumns(),
          tokens = frame.schedule.getTokens();
  assert((tokens == 1 || columns == blockSize) && "sums lie in rows of 32");
  frame.forEachTile(
      Frame::Neighbours::ShareTokens,
      [&](kernel::SegmentOp segment, Tile tile) {
        Expr width =
            columns == blockSize
                ? columns
                : minimum(segment.getWidth() - tile.firstColumn, columns);
        Exprs sums;
        for (kernel::ProductOp op : segment.getProducts()) {
          sums.push_back(frame.allocate(tokens * columns * 4));
          loop(0, width, blockSize, [&](Expr column) {
            Tile part = tile;
            part.firstColumn = tile.firstColumn + column;
            emit(frame, traits, op, part, sums.back() + column * 4);
          });
        }
        emitEpilogue(frame, team, segment, tile, columns,
                     [&](Expr token, Expr column, int64_t chunk) {
                       Expr offset = (token * columns + column) * 4;
                       return llvm::map_to_vector<8>(sums, [&](Expr start) {
                         return load(vectorOf(chunk, f32()), start + offset);
                       });
                     });
      });
}

} // namespace llmc::compiler::cpu
