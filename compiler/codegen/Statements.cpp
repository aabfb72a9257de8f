// Functions, variables, memory and control flow of the expression layer.

#include "compiler/codegen/Expr.h"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/SCF/IR/SCF.h>

using namespace mlir;

namespace llmc::compiler {

static thread_local FunctionScope *current = nullptr;

FunctionScope::FunctionScope(ModuleOp module, StringRef name,
                             ArrayRef<Type> parameters, unsigned stackSpace)
    : builder(
          ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody())),
      stackSpace(stackSpace) {
  assert(!current && "functions do not nest");
  auto type = LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                          parameters);
  entry = LLVM::LLVMFuncOp::create(builder, name, type).addEntryBlock(builder);
  builder.setInsertionPointToStart(entry);
  current = this;
}

FunctionScope::~FunctionScope() {
  LLVM::ReturnOp::create(builder, ValueRange());
  current = nullptr;
}

void FunctionScope::markUnaliased(unsigned index) {
  cast<LLVM::LLVMFuncOp>(entry->getParentOp())
      .setArgAttr(index, LLVM::LLVMDialect::getNoAliasAttrName(),
                  builder.getUnitAttr());
}

ImplicitLocOpBuilder &FunctionScope::getBuilder() { return current->builder; }

Variable::Variable(Expr initial) : type(initial.getType()) {
  ImplicitLocOpBuilder &builder = current->builder;
  {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(current->entry);
    auto pointer = builder.getType<LLVM::LLVMPointerType>(current->stackSpace);
    address = Value(
        LLVM::AllocaOp::create(builder, pointer, type, Expr(1).getValue(), 16));
  }
  *this = initial;
}

Variable::operator Expr() const { return load(type, address); }

Variable &Variable::operator=(Expr value) {
  store(value.as(type), address);
  return *this;
}

static unsigned getAlignment(Type type) {
  return llvm::MinAlign(DataLayout().getTypeSize(type), 16);
}

static LLVM::LoadOp makeLoad(Type type, Expr address) {
  return LLVM::LoadOp::create(FunctionScope::getBuilder(), type,
                              address.getValue(), getAlignment(type));
}

Expr load(Type type, Expr address) { return Value(makeLoad(type, address)); }

Expr loadConstant(Type type, Expr address) {
  LLVM::LoadOp op = makeLoad(type, address);
  op.setInvariant(true);
  return Value(op);
}

void store(Expr value, Expr address) {
  LLVM::StoreOp::create(FunctionScope::getBuilder(), value.getValue(),
                        address.getValue(), getAlignment(value.getType()));
}

Expr intrinsic(StringRef name, Type result, ArrayRef<Expr> arguments) {
  ImplicitLocOpBuilder &builder = FunctionScope::getBuilder();
  SmallVector<Value> values;
  for (Expr argument : arguments)
    values.push_back(argument.getValue());
  StringAttr callee = builder.getStringAttr(name);
  if (result)
    return LLVM::CallIntrinsicOp::create(builder, result, callee, values)
        .getResult(0);
  LLVM::CallIntrinsicOp::create(builder, callee, values);
  return {};
}

void loop(Expr begin, Expr end, Expr step, LoopBody body) {
  if (begin.getInteger() && end.getInteger() && step.getInteger() &&
      *end.getInteger() - *begin.getInteger() <= *step.getInteger()) {
    when(begin < end, [&] { body(begin); });
    return;
  }
  ImplicitLocOpBuilder &builder = FunctionScope::getBuilder();
  Type type = (end.isLiteral() ? begin : end).getType();
  Value bounds[] = {begin.as(type), end.as(type), step.as(type)};
  auto op = scf::ForOp::create(builder, bounds[0], bounds[1], bounds[2]);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(op.getBody());
  body(op.getInductionVar());
}

void loopUnrolled(Expr count, int64_t factor, LoopBody body) {
  Expr whole = count / factor * factor;
  loop(0, whole, factor, [&](Expr first) {
    for (int64_t turn = 0; turn < factor; ++turn)
      body(first + turn);
  });
  if (factor > 1)
    loop(whole, count, 1, body);
}

void when(Expr condition, function_ref<void()> body) {
  if (auto known = condition.getInteger()) {
    if (*known)
      body();
    return;
  }
  ImplicitLocOpBuilder &builder = FunctionScope::getBuilder();
  auto op = scf::IfOp::create(builder, condition.getValue(),
                              /*withElseRegion=*/false);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(op.thenBlock());
  body();
}

} // namespace llmc::compiler
