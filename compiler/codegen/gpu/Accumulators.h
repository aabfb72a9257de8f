// A matrix of f32 sums that a wave holds, as its matrix instruction does.

#pragma once

#include "compiler/codegen/gpu/GpuGenerator.h"

namespace llmc::compiler::gpu {

/// A grid of fragments, each the C operand of one instruction.
class Accumulators {
public:
  /// All zero.
  Accumulators(const MatrixInstruction &instruction, Expr lane, int64_t rows,
               int64_t columns)
      : instruction(instruction), origin(instruction.c.getOrigin(lane)),
        down(rows / instruction.m), across(columns / instruction.n) {
    for (int64_t i = 0; i < down * across * instruction.c.getElements(); ++i)
      values.emplace_back(0.0);
  }

  /// An element of this lane. Its place is `origin` plus `offset`, which is the
  /// same for every lane.
  struct Element {
    Variable &value;
    Place<int64_t> offset;
    Expr row, column;
  };

  /// The elements of one fragment, in the order of the lane map.
  std::vector<Element> getFragment(int64_t i, int64_t j) {
    std::vector<Element> elements;
    int64_t count = instruction.c.getElements();
    for (int64_t element = 0; element < count; ++element) {
      Place offset = instruction.c.getOffset(element);
      offset = {offset.row + i * instruction.m,
                offset.column + j * instruction.n};
      elements.push_back({values[(i * across + j) * count + element], offset,
                          origin.row + offset.row,
                          origin.column + offset.column});
    }
    return elements;
  }

  void forEach(llvm::function_ref<void(const Element &)> body) {
    for (int64_t i = 0; i < down; ++i)
      for (int64_t j = 0; j < across; ++j)
        llvm::for_each(getFragment(i, j), body);
  }

  /// Adds the product of two float operands to a fragment.
  void addProduct(const GpuTraits &traits, int64_t i, int64_t j,
                  llvm::ArrayRef<Expr> a, llvm::ArrayRef<Expr> b) {
    auto elements = getFragment(i, j);
    Exprs c;
    for (const Element &element : elements)
      c.push_back(element.value);
    for (auto [element, sum] :
         llvm::zip_equal(elements, traits.multiply(instruction, a, b, c)))
      element.value = sum;
  }

  const MatrixInstruction &instruction;
  const Place<Expr> origin;
  const int64_t down, across;

private:
  std::vector<Variable> values;
};

} // namespace llmc::compiler::gpu
