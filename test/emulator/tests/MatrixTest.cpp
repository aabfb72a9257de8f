// Matrix instructions against a plain product. The emulator maps registers to
// elements as the manuals do; these tests state the maps in another form.

#include "test/emulator/tests/TestKernel.h"

#include <bit>
#include <random>

namespace llmc::emulator {
namespace {

/// A layout as CUTLASS writes one: from lane + 32 * value, taken apart into
/// digits of these sizes, to a column-major index.
struct Layout {
  std::vector<unsigned> sizes, strides;

  unsigned operator()(unsigned lane, unsigned value) const {
    unsigned rest = lane + 32 * value, index = 0;
    for (size_t i = 0; i < sizes.size(); rest /= sizes[i++])
      index += rest % sizes[i] * strides[i];
    return index;
  }
};

struct Instruction {
  Vendor vendor;
  /// The type and the call, on the registers %a0..., %b0... and %c0....
  std::string result, call;
  std::string aType, bType, cType;
  unsigned aWords, bWords, columns, depth;
  /// A is [m, k], B is [n, k] and C is [m, n].
  Layout a, b, c;
  int lowestA = -128;
};

/// Loads `words` words from `first` on, as registers of the type.
std::string loadRegisters(char name, const std::string &type, unsigned first,
                          unsigned words) {
  std::string text;
  for (unsigned i = 0; i < words; ++i)
    text += fmt::format(
        "%p{0}{1} = getelementptr i32, ptr addrspace(1) %myIn, i32 {2}\n"
        "%{0}{1} = load {3}, ptr addrspace(1) %p{0}{1}, align 4\n",
        name, i, first + i, type);
  return text;
}

template <typename T>
void append(Words &words, const std::vector<int> &matrix, const Layout &layout,
            unsigned lane, unsigned count) {
  std::vector<T> values(count * 4 / sizeof(T));
  for (unsigned i = 0; i < values.size(); ++i)
    values[i] = static_cast<T>(matrix[layout(lane, i)]);
  words.resize(words.size() + count);
  std::memcpy(&words[words.size() - count], values.data(), 4 * count);
}

template <typename Operand, typename Sum>
void check(const Instruction &op) {
  std::mt19937 random(op.depth);
  auto matrix = [&](unsigned size, int lowest) {
    std::vector<int> values(size);
    for (int &value : values)
      value = lowest + static_cast<int>(random() % 256);
    return values;
  };
  auto a = matrix(16 * op.depth, op.lowestA);
  auto b = matrix(op.columns * op.depth, -128);
  auto c = matrix(16 * op.columns, -128), d = c;
  for (unsigned m = 0; m < 16; ++m)
    for (unsigned n = 0; n < op.columns; ++n)
      for (unsigned k = 0; k < op.depth; ++k)
        d[m + 16 * n] += a[m + 16 * k] * b[n + op.columns * k];

  unsigned cWords = op.columns / 2;
  Words input, expected;
  for (unsigned lane = 0; lane < 32; ++lane) {
    append<Operand>(input, a, op.a, lane, op.aWords);
    append<Operand>(input, b, op.b, lane, op.bWords);
    append<Sum>(input, c, op.c, lane, cWords);
    append<Sum>(expected, d, op.c, lane, cWords);
  }
  // WMMA takes each operand as one vector.
  auto count = [&](unsigned words) {
    return op.vendor == Vendor::Amd ? 1 : words;
  };
  TestKernel kernel{
      .vendor = op.vendor,
      .body =
          loadRegisters('a', op.aType, 0, count(op.aWords)) +
          loadRegisters('b', op.bType, op.aWords, count(op.bWords)) +
          loadRegisters('c', op.cType, op.aWords + op.bWords, count(cWords)) +
          fmt::format("%d = call {0} @llvm.{1}\n"
                      "store {0} %d, ptr addrspace(1) %myOut, align 4",
                      op.result, op.call),
      .inWords = op.aWords + op.bWords + cWords,
      .outWords = cWords};
  EXPECT_EQ(kernel.run(input), expected);
}

Instruction mma(const std::string &name, const std::string &operand,
                const std::string &sum, unsigned depth, unsigned bWords,
                const Layout &a, const Layout &b) {
  std::string call = "nvvm.mma." + name + "(";
  for (unsigned i = 0; i < 2 * bWords; ++i)
    call += fmt::format("{} %a{}, ", operand, i);
  for (unsigned i = 0; i < bWords; ++i)
    call += fmt::format("{} %b{}, ", operand, i);
  call += fmt::format("{0} %c0, {0} %c1, {0} %c2, {0} %c3)", sum);
  return {Vendor::Nvidia,
          fmt::format("{{{0}, {0}, {0}, {0}}}", sum),
          call,
          operand,
          operand,
          sum,
          2 * bWords,
          bWords,
          8,
          depth,
          a,
          b,
          {{4, 8, 2, 2}, {32, 1, 16, 8}}};
}

TEST(Matrix, MmaOnHalves) {
  check<_Float16, float>(mma("m16n8k16.row.col.f32.f32", "<2 x half>", "float",
                             16, 2, {{4, 8, 2, 2, 2}, {32, 1, 16, 8, 128}},
                             {{4, 8, 2, 2}, {16, 1, 8, 64}}));
}

TEST(Matrix, MmaOnBytes) {
  check<int8_t, int32_t>(mma("m16n8k16.row.col.s8", "i32", "i32", 16, 1,
                             {{4, 8, 4, 2}, {64, 1, 16, 8}},
                             {{4, 8, 4}, {32, 1, 8}}));
  check<int8_t, int32_t>(mma("m16n8k32.row.col.s8", "i32", "i32", 32, 2,
                             {{4, 8, 4, 2, 2}, {64, 1, 16, 8, 256}},
                             {{4, 8, 4, 2}, {32, 1, 8, 128}}));
}

// AMD's matrix instruction calculator puts A[i][k] in lanes i and i + 16, and
// D[i][j] in register i / 2 of lane 16 * i % 32 + j.
const Layout wmmaOperand{{16, 2, 16}, {1, 0, 16}};
const Layout wmmaSum{{16, 2, 8}, {16, 1, 2}};

TEST(Matrix, WmmaOnHalves) {
  check<_Float16, float>(
      {Vendor::Amd, "<8 x float>",
       "amdgcn.wmma.f32.16x16x16.f16(<16 x half> %a0, <16 x half> %b0, "
       "<8 x float> %c0)",
       "<16 x half>", "<16 x half>", "<8 x float>", 8, 8, 16, 16, wmmaOperand,
       wmmaOperand, wmmaSum});
}

TEST(Matrix, WmmaOnSignedAndUnsignedBytes) {
  for (int aIsSigned : {0, 1})
    check<int8_t, int32_t>(
        {Vendor::Amd, "<8 x i32>",
         fmt::format("amdgcn.wmma.i32.16x16x16.iu8(i1 {}, <4 x i32> %a0, i1 1, "
                     "<4 x i32> %b0, <8 x i32> %c0, i1 0)",
                     aIsSigned),
         "<4 x i32>", "<4 x i32>", "<8 x i32>", 4, 4, 16, 16, wmmaOperand,
         wmmaOperand, wmmaSum, -128 * aIsSigned});
}

/// Each thread stages one row of eight numbered halves with cp.async.
Words loadMatrices(const std::string &form, const std::string &type,
                   unsigned count) {
  Words input(128);
  for (unsigned i = 0; i < 128; ++i)
    input[i] = 2 * i | (2 * i + 1) << 16;
  return TestKernel{.body = fmt::format(R"(
    %row = getelementptr [16 x i8], ptr addrspace(3) @shared, i32 %thread
    call void @llvm.nvvm.cp.async.cg.shared.global.16(ptr addrspace(3) %row,
                                                      ptr addrspace(1) %myIn)
    call void @llvm.nvvm.cp.async.commit.group()
    call void @llvm.nvvm.cp.async.wait.group(i32 0)
    call void @llvm.nvvm.bar.warp.sync(i32 -1)
    %d = call {0} @llvm.nvvm.ldmatrix.sync.aligned.m8n8.{1}.b16(
        ptr addrspace(3) %row)
    store {0} %d, ptr addrspace(1) %myOut)",
                                        type, form),
                    .inWords = 4,
                    .outWords = count}
      .run(input);
}

TEST(Matrix, Ldmatrix) {
  const Layout plain{{4, 8, 2, 4}, {2, 8, 1, 64}};
  const Layout transposed{{4, 8, 2, 4}, {16, 1, 8, 64}};
  for (auto [count, type] :
       {std::pair(1U, "i32"), {2, "{i32, i32}"}, {4, "{i32, i32, i32, i32}"}})
    for (auto [suffix, layout] :
         {std::pair("", plain), {".trans", transposed}}) {
      Words expected;
      for (unsigned lane = 0; lane < 32; ++lane)
        for (unsigned j = 0; j < count; ++j)
          expected.push_back(layout(lane, 2 * j) | layout(lane, 2 * j + 1)
                                                       << 16);
      EXPECT_EQ(loadMatrices(fmt::format("x{}{}", count, suffix), type, count),
                expected);
    }
}

} // namespace
} // namespace llmc::emulator
