// NVVM intrinsics behind the GPU generator's traits.

#include "targets/nvidia/NvidiaTraits.h"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

using namespace mlir;
using namespace llmc;
using namespace llmc::compiler;

ArrayRef<MatrixInstruction> targets::getMmaInstructions() {
  // Four adjacent lanes hold four adjacent words of a row.
  static const LaneMap::Steps lanes = {{0, 1}, {0, 2}, {1, 0}, {2, 0}, {4, 0}};
  static const LaneMap a = {lanes, {{8, 0}, {0, 4}}}, b = {lanes, {{0, 4}}};
  static const LaneMap c = {{{0, 2}, {0, 4}, {1, 0}, {2, 0}, {4, 0}},
                            {{0, 1}, {8, 0}}};
  static const MatrixInstruction table[] = {
      {"llvm.nvvm.mma.m16n8k32.row.col.s8", true, 16, 8, 32, a, b, c},
      {"llvm.nvvm.mma.m16n8k16.row.col.s8",
       true,
       16,
       8,
       16,
       {lanes, {{8, 0}}},
       {lanes, {}},
       c},
      {"llvm.nvvm.mma.m16n8k16.row.col.f32.f32", false, 16, 8, 16, a, b, c}};
  return table;
}

/// Calls an intrinsic that returns `count` values.
static Exprs callForMany(StringRef name, Type type, int64_t count,
                         ArrayRef<Expr> arguments) {
  if (count == 1)
    return {intrinsic(name, type, arguments)};
  auto record = LLVM::LLVMStructType::getLiteral(
      type.getContext(), SmallVector<Type>(count, type));
  Value all = intrinsic(name, record, arguments).getValue();
  Exprs results;
  for (int64_t i = 0; i < count; ++i)
    results.push_back(Value(
        LLVM::ExtractValueOp::create(FunctionScope::getBuilder(), all, i)));
  return results;
}

namespace {

class NvidiaTraits : public GpuTraits {
public:
  using GpuTraits::GpuTraits;

  Expr getThreadNumber() const override {
    return intrinsic("llvm.nvvm.read.ptx.sreg.tid.x", i32(), {});
  }
  Expr getBlockNumber() const override {
    return intrinsic("llvm.nvvm.read.ptx.sreg.ctaid.x", i32(), {});
  }
  void barrier() const override {
    intrinsic("llvm.nvvm.barrier.cta.sync.aligned.all", {}, {0});
  }
  Expr exchange(Expr word, int64_t distance) const override {
    return intrinsic("llvm.nvvm.shfl.sync.bfly.i32", i32(),
                     {/*members=*/-1, word, distance, waveLanes - 1});
  }
  Expr dotQuad(Expr a, Expr b, Expr sum) const override {
    return intrinsic("llvm.nvvm.idp4a.s.s", i32(), {a, b, sum});
  }

  Exprs multiply(const MatrixInstruction &instruction, ArrayRef<Expr> a,
                 ArrayRef<Expr> b, ArrayRef<Expr> c) const override {
    Exprs arguments;
    for (Expr word : llvm::concat<const Expr>(a, b))
      arguments.push_back(
          instruction.isInteger ? word : bitcast(word, vectorOf(2, f16())));
    llvm::append_range(arguments, c);
    return callForMany(instruction.intrinsic, c.front().getType(), c.size(),
                       arguments);
  }

  /// Lane 8j + r names row r of the 8 x 4 words that become element j.
  Exprs loadOperand(const LaneMap &map, Expr lane,
                    WordAddress address) const override {
    Place offset = map.getOffset(lane / 8);
    int64_t count = map.getElements();
    return callForMany("llvm.nvvm.ldmatrix.sync.aligned.m8n8.x" +
                           std::to_string(count) + ".b16",
                       i32(), count,
                       address(offset.row + lane % 8, offset.column));
  }

  void startCopy(Expr shared, Expr global) const override {
    intrinsic("llvm.nvvm.cp.async.cg.shared.global.16", {}, {shared, global});
  }
  void closeCopies() const override {
    intrinsic("llvm.nvvm.cp.async.commit.group", {}, {});
  }
  void awaitCopies(int64_t pending) const override {
    intrinsic("llvm.nvvm.cp.async.wait.group", {}, {pending});
  }

protected:
  Expr exp2Scalar(Expr x) const override {
    return intrinsic("llvm.nvvm.ex2.approx.ftz", f32(), {x});
  }
};

} // namespace

std::unique_ptr<GpuTraits> targets::makeNvidiaTraits(int64_t sharedBytes) {
  return std::make_unique<NvidiaTraits>(
      GpuLimits{.sharedBytes = sharedBytes,
                .copiesAsync = true,
                .laneSums = 64,
                .stackSpace = 0,
                .matrixInstructions = getMmaInstructions()});
}
