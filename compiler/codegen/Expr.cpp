// Arithmetic on expressions.

#include "compiler/codegen/Expr.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>

using namespace mlir;

namespace llmc::compiler {

template <typename Op, typename... Arguments>
static Value make(Arguments &&...arguments) {
  return Op::create(FunctionScope::getBuilder(),
                    std::forward<Arguments>(arguments)...);
}

static bool isFloat(Type type) {
  return isa<FloatType>(getElementTypeOrSelf(type));
}

static unsigned getElementBits(Type type) {
  return getElementTypeOrSelf(type).getIntOrFloatBitWidth();
}

Type integer(unsigned bits) {
  return FunctionScope::getBuilder().getIntegerType(bits);
}
Type f16() { return FunctionScope::getBuilder().getF16Type(); }
Type f32() { return FunctionScope::getBuilder().getF32Type(); }
Type vectorOf(int64_t lanes, Type element) {
  return VectorType::get(lanes, element);
}
Type shapedLike(Expr like, Type element) {
  return isa<VectorType>(like.getType()) ? vectorOf(like.getLanes(), element)
                                         : element;
}

std::optional<int64_t> Expr::getInteger() const {
  const auto *literal = std::get_if<int64_t>(&state);
  return literal ? std::optional(*literal) : std::nullopt;
}

Type Expr::getType() const {
  assert(!isNull());
  if (isLiteral())
    return getInteger() ? i32() : f32();
  return std::get<Value>(state).getType();
}

int64_t Expr::getLanes() const {
  auto vector = dyn_cast<VectorType>(getType());
  return vector ? vector.getNumElements() : 1;
}

Value Expr::as(Type type) const {
  if (!isLiteral() && getType() == type)
    return std::get<Value>(state);
  Type element = getElementTypeOrSelf(type);
  Value value;
  if (!isLiteral())
    value = convert(*this, element).getValue();
  else if (isFloat(element))
    value = make<arith::ConstantOp>(FloatAttr::get(
        element, getInteger() ? *getInteger() : std::get<double>(state)));
  else
    value = make<arith::ConstantOp>(
        IntegerAttr::get(element, APInt(64, std::get<int64_t>(state))
                                      .zextOrTrunc(getElementBits(element))));
  return value.getType() == type ? value
                                 : make<vector::BroadcastOp>(type, value);
}

Expr Expr::operator[](int64_t lane) const {
  return make<vector::ExtractOp>(getValue(), lane);
}

static Type getCommonType(Expr lhs, Expr rhs) {
  if (lhs.isLiteral() != rhs.isLiteral())
    return (lhs.isLiteral() ? rhs : lhs).getType();
  Type left = lhs.getType(), right = rhs.getType();
  if (left == right)
    return left;
  assert(isFloat(left) == isFloat(right) && "convert one of them");
  Type wider = getElementBits(left) >= getElementBits(right) ? left : right;
  return shapedLike(isa<VectorType>(left) ? lhs : rhs,
                    getElementTypeOrSelf(wider));
}

/// Integer literals fold, so that index arithmetic serves for constants too.
template <typename IntegerOp, typename FloatOp = IntegerOp, typename Fold>
static Expr apply(Expr lhs, Expr rhs, Fold fold) {
  if (lhs.getInteger() && rhs.getInteger())
    return fold(*lhs.getInteger(), *rhs.getInteger());
  Type type = getCommonType(lhs, rhs);
  Value left = lhs.as(type), right = rhs.as(type);
  return isFloat(type) ? make<FloatOp>(left, right)
                       : make<IntegerOp>(left, right);
}

Expr operator+(Expr lhs, Expr rhs) {
  if (rhs.getInteger() == 0)
    return lhs;
  if (!isa<LLVM::LLVMPointerType>(lhs.getType()))
    return apply<arith::AddIOp, arith::AddFOp>(lhs, rhs, std::plus());
  return make<LLVM::GEPOp>(lhs.getType(), integer(8), lhs.getValue(),
                           ValueRange{rhs.as(integer(64))});
}
Expr operator-(Expr lhs, Expr rhs) {
  return apply<arith::SubIOp, arith::SubFOp>(lhs, rhs, std::minus());
}
Expr operator*(Expr lhs, Expr rhs) {
  return apply<arith::MulIOp, arith::MulFOp>(lhs, rhs, std::multiplies());
}
Expr operator/(Expr lhs, Expr rhs) {
  return apply<arith::DivUIOp, arith::DivFOp>(lhs, rhs, std::divides());
}
Expr operator%(Expr lhs, Expr rhs) {
  return apply<arith::RemUIOp>(lhs, rhs, std::modulus());
}
Expr operator&(Expr lhs, Expr rhs) {
  if (lhs.getInteger() == 1 && rhs.getType().isInteger(1))
    return rhs;
  return apply<arith::AndIOp>(lhs, rhs, std::bit_and());
}
Expr operator|(Expr lhs, Expr rhs) {
  return apply<arith::OrIOp>(lhs, rhs, std::bit_or());
}
Expr operator^(Expr lhs, Expr rhs) {
  return apply<arith::XOrIOp>(lhs, rhs, std::bit_xor());
}
Expr operator<<(Expr lhs, Expr rhs) {
  return apply<arith::ShLIOp>(lhs, rhs, [](auto a, auto b) { return a << b; });
}
Expr operator>>(Expr lhs, Expr rhs) {
  return apply<arith::ShRUIOp>(lhs, rhs,
                               [](uint64_t a, auto b) { return a >> b; });
}
Expr shiftRightSigned(Expr lhs, Expr rhs) {
  return apply<arith::ShRSIOp>(lhs, rhs, [](auto a, auto b) { return a >> b; });
}

static Expr compare(Expr lhs, Expr rhs, arith::CmpIPredicate integers,
                    arith::CmpFPredicate floats) {
  if (lhs.getInteger() && rhs.getInteger())
    return arith::applyCmpPredicate(integers, APInt(64, *lhs.getInteger()),
                                    APInt(64, *rhs.getInteger()));
  Type type = getCommonType(lhs, rhs);
  Value left = lhs.as(type), right = rhs.as(type);
  return isFloat(type) ? make<arith::CmpFOp>(floats, left, right)
                       : make<arith::CmpIOp>(integers, left, right);
}
Expr operator<(Expr lhs, Expr rhs) {
  return compare(lhs, rhs, arith::CmpIPredicate::slt,
                 arith::CmpFPredicate::OLT);
}
Expr operator<=(Expr lhs, Expr rhs) {
  return compare(lhs, rhs, arith::CmpIPredicate::sle,
                 arith::CmpFPredicate::OLE);
}
Expr equal(Expr lhs, Expr rhs) {
  return compare(lhs, rhs, arith::CmpIPredicate::eq, arith::CmpFPredicate::OEQ);
}

Expr choose(Expr condition, Expr ifTrue, Expr ifFalse) {
  if (auto known = condition.getInteger())
    return *known ? ifTrue : ifFalse;
  Type type = getCommonType(ifTrue, ifFalse);
  if (isa<VectorType>(condition.getType()))
    type = shapedLike(condition, getElementTypeOrSelf(type));
  Value first = ifTrue.as(type), second = ifFalse.as(type);
  return make<arith::SelectOp>(condition.getValue(), first, second);
}
Expr minimum(Expr lhs, Expr rhs) { return choose(lhs < rhs, lhs, rhs); }
Expr maximum(Expr lhs, Expr rhs) { return choose(rhs < lhs, lhs, rhs); }
Expr ceilDivide(Expr value, Expr divisor) {
  return (value + (divisor - 1)) / divisor;
}

Expr multiplyAdd(Expr a, Expr b, Expr c) {
  Type type = getCommonType(a, b);
  if (isa<VectorType>(c.getType()))
    type = c.getType();
  return intrinsic("llvm.fmuladd", type, {a.as(type), b.as(type), c.as(type)});
}

Expr convert(Expr value, Type element) {
  Type from = value.getType(), to = shapedLike(value, element);
  if (value.isLiteral())
    return value.as(to);
  if (from == to)
    return value;
  Value input = value.getValue();
  bool grows = getElementBits(to) > getElementBits(from);
  if (isFloat(from))
    return grows ? make<arith::ExtFOp>(to, input)
                 : make<arith::TruncFOp>(to, input);
  if (isFloat(to))
    return make<arith::SIToFPOp>(to, input);
  return grows ? make<arith::ExtUIOp>(to, input)
               : make<arith::TruncIOp>(to, input);
}

Expr signExtend(Expr value, Type element) {
  return make<arith::ExtSIOp>(shapedLike(value, element), value.getValue());
}

Expr wide(Expr index) {
  return index.isLiteral() ? index : convert(index, integer(64));
}

Expr bitcast(Expr value, Type type) {
  if (value.getType() == type)
    return value;
  return make<LLVM::BitcastOp>(type, value.getValue());
}

Expr splat(Expr scalar, int64_t lanes) {
  return scalar.as(vectorOf(lanes, scalar.getType()));
}

Expr makeVector(ArrayRef<Expr> elements) {
  SmallVector<Value> values;
  for (Expr element : elements)
    values.push_back(element.getValue());
  return make<vector::FromElementsOp>(
      vectorOf(values.size(), values.front().getType()), values);
}

Expr iota(int64_t lanes) {
  return make<arith::ConstantOp>(FunctionScope::getBuilder().getI32VectorAttr(
      llvm::to_vector(llvm::seq<int32_t>(lanes))));
}

Expr pickLanes(Expr lhs, Expr rhs, ArrayRef<int64_t> lanes) {
  return make<vector::ShuffleOp>(lhs.getValue(), rhs.getValue(), lanes);
}

Expr slice(Expr vector, int64_t first, int64_t lanes) {
  return pickLanes(vector, vector,
                   llvm::to_vector(llvm::seq(first, first + lanes)));
}

Expr reduce(Expr vector, Combine combine) {
  for (int64_t half = vector.getLanes() / 2; half > 0; half /= 2) {
    Expr low = slice(vector, 0, half);
    vector = combine(low, slice(vector, half, half));
  }
  return vector[0];
}

} // namespace llmc::compiler
