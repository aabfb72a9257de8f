// Kernels that find a CPU's limits: they only read, or only multiply.

#include "compiler/codegen/cpu/Probes.h"

#include "compiler/codegen/cpu/Kernels.h"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

using namespace mlir;

namespace llmc::compiler::cpu {
namespace {

constexpr int64_t lanes = 8, vectorBytes = 32, tasksPerThread = 4;

struct Operands {
  Expr turns, task, buffer;
};

/// `sums` start out different, or LLVM would compute only one of them.
std::vector<Variable> makeSums(int64_t count, Type element) {
  std::vector<Variable> sums;
  sums.reserve(count);
  for (int64_t i = 0; i < count; ++i)
    sums.emplace_back(Expr(i).as(vectorOf(lanes, element)));
  return sums;
}

/// `body` adds to the sums, and returns the work of a turn.
Probe emitProbe(
    ModuleOp module, StringRef name,
    function_ref<int64_t(const Operands &, std::vector<Variable> &)> body) {
  Type pointer = LLVM::LLVMPointerType::get(module.getContext());
  Type word = IntegerType::get(module.getContext(), 64);
  FunctionScope function(module, name, {pointer, pointer, word},
                         /*stackSpace=*/0);
  Expr arguments = function.getParameter(0);
  std::vector<Variable> sums;
  int64_t work = body({load(word, arguments), function.getParameter(2),
                       load(pointer, arguments + 16)},
                      sums);
  Expr total = 0;
  for (Expr sum : sums)
    total = sum + total;
  store(total, function.getParameter(1));
  return {{name, {.localBytes = vectorBytes}, tasksPerThread}, work};
}

/// Reads as a matvec does: several streams side by side, each fetched ahead.
int64_t readBytes(const Operands &probe, std::vector<Variable> &sums) {
  constexpr int64_t line = 64, ahead = 1024;
  sums = makeSums(streams, i32());
  loop(probe.turns, [&](Expr turn) {
    for (auto [stream, sum] : llvm::enumerate(sums)) {
      Expr first = (probe.task * streams + stream) * probe.turns;
      Expr address = probe.buffer + (first + turn) * line;
      intrinsic("llvm.prefetch", {},
                {address + ahead, /*write=*/0, /*locality=*/3, /*data=*/1});
      for (int64_t offset = 0; offset < line; offset += vectorBytes)
        sum = load(vectorOf(lanes, i32()), address + offset) + sum;
    }
  });
  return streams * line;
}

int64_t multiplyFloats(const Operands &probe, std::vector<Variable> &sums) {
  // Two units, and a few cycles until a result can be used.
  sums = makeSums(12, f32());
  Expr small = load(vectorOf(lanes, f32()), probe.buffer);
  loop(probe.turns, [&](Expr) {
    for (Variable &sum : sums)
      sum = multiplyAdd(sum, small, small);
  });
  return 2 * lanes * sums.size();
}

/// Four-bit weights that stay in registers meet a block of new inputs a turn.
int64_t multiplyIntegers(const CpuTraits &traits, const Operands &probe,
                         std::vector<Variable> &sums) {
  constexpr int64_t quads = kernel::blockSize / 4;
  sums = makeSums(4, i32());
  Exprs weights;
  for (size_t i = 0; i < sums.size(); ++i)
    weights.push_back(
        load(vectorOf(lanes, i32()), probe.buffer + i * vectorBytes) &
        0x0f0f0f0f);
  loop(probe.turns, [&](Expr turn) {
    Exprs dots = traits.multiply(
        {std::ssize(sums), llvm::to_vector(llvm::seq(quads)),
         [&](int64_t dot, int64_t) { return weights[dot]; },
         [&](int64_t, int64_t quad) {
           return load(i32(), probe.buffer + (turn % 64 * quads + quad) * 4);
         },
         /*largestDigit=*/15, /*hasSignedDigits=*/false,
         /*sharesInputs=*/true});
    for (auto [sum, dot] : llvm::zip_equal(sums, dots))
      sum = dot + sum;
  });
  return 2 * lanes * kernel::blockSize * sums.size();
}

} // namespace

std::array<Probe, 3> emitProbes(const CpuTraits &traits, ModuleOp module) {
  return {emitProbe(module, "probe_bytes", readBytes),
          emitProbe(module, "probe_floats", multiplyFloats),
          emitProbe(module, "probe_integers",
                    std::bind_front(multiplyIntegers, std::cref(traits)))};
}

} // namespace llmc::compiler::cpu
