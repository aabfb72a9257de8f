// The kernel generator for GPUs, and what it asks of one.

#pragma once

#include "compiler/codegen/Generator.h"
#include "compiler/codegen/Traits.h"
#include "compiler/codegen/gpu/LaneMap.h"

namespace llmc::compiler {

/// The lanes of a wave, on every GPU that llmc knows.
inline constexpr int64_t waveLanes = 32;

struct GpuLimits {
  /// The most shared memory that a block may have.
  int64_t sharedBytes;
  /// Whether global memory can be copied to shared without passing registers.
  bool copiesAsync;
  /// The sums that a lane can keep in registers beside a matmul's operands.
  int64_t laneSums;
  /// LLVM's address space for a lane's own variables.
  unsigned stackSpace;
  /// The deepest first.
  llvm::ArrayRef<MatrixInstruction> matrixInstructions;
};

/// The address of a word of a matrix in shared memory. Each four words of a
/// row, from a multiple of four on, lie together and aligned.
using WordAddress = llvm::function_ref<Expr(Expr row, Expr word)>;

class GpuTraits : public Traits {
public:
  explicit GpuTraits(GpuLimits limits) : limits(limits) {}

  bool convertsHalf() const final { return true; }
  Expr exp2(Expr x) const final;

  virtual Expr getThreadNumber() const = 0;
  virtual Expr getBlockNumber() const = 0;
  /// Waits for the block, and makes its writes to shared memory visible.
  virtual void barrier() const = 0;
  /// The i32 of the lane whose number differs in the bits of `distance`.
  virtual Expr exchange(Expr word, int64_t distance) const = 0;
  /// `sum` plus the dot product of two words of four int8.
  virtual Expr dotQuad(Expr a, Expr b, Expr sum) const = 0;

  /// The deepest instruction that sums at most `depth` products.
  const MatrixInstruction &findMatrixInstruction(bool isInteger,
                                                 int64_t depth) const;
  /// Operands are in the order of their lane maps.
  virtual Exprs multiply(const MatrixInstruction &instruction,
                         llvm::ArrayRef<Expr> a, llvm::ArrayRef<Expr> b,
                         llvm::ArrayRef<Expr> c) const = 0;
  /// This lane's words of an A or B operand.
  virtual Exprs loadOperand(const LaneMap &map, Expr lane,
                            WordAddress address) const;

  /// Only if `limits.copiesAsync`: starts a copy of 16 bytes; closes a group of
  /// copies; waits until at most `pending` of this thread's groups are
  /// unfinished.
  virtual void startCopy(Expr /*shared*/, Expr /*global*/) const {}
  virtual void closeCopies() const {}
  virtual void awaitCopies(int64_t /*pending*/) const {}

  const GpuLimits limits;

protected:
  virtual Expr exp2Scalar(Expr x) const = 0;
};

/// The generator keeps a reference to `traits`.
std::unique_ptr<Generator> makeGpuGenerator(const GpuTraits &traits);

} // namespace llmc::compiler
