// A thin layer over OpBuilder, so that a generator reads like its kernel.
//
// C++ control flow runs in the compiler, and so unrolls; `loop` and `when` run
// on the device. Ops go wherever the thread's `FunctionScope` is building.

#pragma once

#include <mlir/IR/Builders.h>
#include <mlir/IR/BuiltinOps.h>

#include <concepts>
#include <variant>

namespace llmc::compiler {

/// A scalar, a vector or a pointer; or a literal, which takes the type of what
/// it meets. Scalars spread over vectors, and narrow integers widen with zeros.
class Expr {
public:
  Expr() = default;
  Expr(mlir::Value value) : state(value) {}
  Expr(std::integral auto literal) : state(static_cast<int64_t>(literal)) {}
  Expr(std::floating_point auto literal)
      : state(static_cast<double>(literal)) {}

  bool isNull() const { return std::holds_alternative<std::monostate>(state); }
  bool isLiteral() const { return !std::holds_alternative<mlir::Value>(state); }
  std::optional<int64_t> getInteger() const;

  /// A literal on its own is i32 or f32.
  mlir::Type getType() const;
  /// 1 for a scalar.
  int64_t getLanes() const;
  mlir::Value as(mlir::Type type) const;
  mlir::Value getValue() const { return as(getType()); }

  Expr operator[](int64_t lane) const;

private:
  std::variant<std::monostate, mlir::Value, int64_t, double> state;
};

using Exprs = llvm::SmallVector<Expr, 8>;

/// A value that loops and branches can change. LLVM puts it in registers.
class Variable {
public:
  explicit Variable(Expr initial);
  Variable(Variable &&) = default;

  operator Expr() const;
  Variable &operator=(Expr value);

private:
  mlir::Type type;
  Expr address;
};

/// Adds a function to a module, and builds its body for as long as it lives.
class FunctionScope {
public:
  FunctionScope(mlir::ModuleOp module, llvm::StringRef name,
                llvm::ArrayRef<mlir::Type> parameters, unsigned stackSpace);
  FunctionScope(const FunctionScope &) = delete;
  ~FunctionScope();

  Expr getParameter(unsigned index) const { return entry->getArgument(index); }

  /// Promises that memory which this pointer reaches is written through no
  /// other.
  void markUnaliased(unsigned index);

  static mlir::ImplicitLocOpBuilder &getBuilder();

private:
  friend class Variable;

  mlir::ImplicitLocOpBuilder builder;
  mlir::Block *entry;
  unsigned stackSpace;
};

mlir::Type integer(unsigned bits);
inline mlir::Type i32() { return integer(32); }
mlir::Type f16();
mlir::Type f32();
mlir::Type vectorOf(int64_t lanes, mlir::Type element);
/// `element` in the shape of `like`.
mlir::Type shapedLike(Expr like, mlir::Type element);

// Pointers add bytes. Integer division and right shifts are unsigned;
// comparisons are signed.
Expr operator+(Expr lhs, Expr rhs);
Expr operator-(Expr lhs, Expr rhs);
Expr operator*(Expr lhs, Expr rhs);
Expr operator/(Expr lhs, Expr rhs);
Expr operator%(Expr lhs, Expr rhs);
Expr operator&(Expr lhs, Expr rhs);
Expr operator|(Expr lhs, Expr rhs);
Expr operator^(Expr lhs, Expr rhs);
Expr operator<<(Expr lhs, Expr rhs);
Expr operator>>(Expr lhs, Expr rhs);
Expr operator<(Expr lhs, Expr rhs);
Expr operator<=(Expr lhs, Expr rhs);
Expr equal(Expr lhs, Expr rhs);
Expr shiftRightSigned(Expr lhs, Expr rhs);
Expr choose(Expr condition, Expr ifTrue, Expr ifFalse);
/// Both give `rhs` if either is NaN.
Expr minimum(Expr lhs, Expr rhs);
Expr maximum(Expr lhs, Expr rhs);
Expr ceilDivide(Expr value, Expr divisor);
/// `a * b + c`, fused where the device can.
Expr multiplyAdd(Expr a, Expr b, Expr c);

/// Changes the element type. Integers widen with zeros, and become floats as
/// signed numbers.
Expr convert(Expr value, mlir::Type element);
Expr signExtend(Expr value, mlir::Type element);
/// For offsets that may pass 2 GiB.
Expr wide(Expr index);
Expr bitcast(Expr value, mlir::Type type);

Expr splat(Expr scalar, int64_t lanes);
Expr makeVector(llvm::ArrayRef<Expr> elements);
/// 0, 1, 2...
Expr iota(int64_t lanes);
Expr pickLanes(Expr lhs, Expr rhs, llvm::ArrayRef<int64_t> lanes);
Expr slice(Expr vector, int64_t first, int64_t lanes);

using Combine = Expr (*)(Expr, Expr);
inline constexpr Combine add = operator+;
/// Combines the lanes, a power of two of them, as a tree.
Expr reduce(Expr vector, Combine combine);

/// Addresses are aligned to the value's size, or to 16 bytes if that is less.
Expr load(mlir::Type type, Expr address);
/// For memory that does not change while the kernel runs.
Expr loadConstant(mlir::Type type, Expr address);
void store(Expr value, Expr address);

/// Calls an LLVM intrinsic. The result type is null for none.
Expr intrinsic(llvm::StringRef name, mlir::Type result,
               llvm::ArrayRef<Expr> arguments);

using LoopBody = llvm::function_ref<void(Expr)>;
void loop(Expr begin, Expr end, Expr step, LoopBody body);
inline void loop(Expr count, LoopBody body) { loop(0, count, 1, body); }
/// Takes `factor` turns at a time, and then the rest.
void loopUnrolled(Expr count, int64_t factor, LoopBody body);
void when(Expr condition, llvm::function_ref<void()> body);

} // namespace llmc::compiler
