// Scalar and cross-lane instructions, against values worked from the manuals.

#include "test/emulator/tests/TestKernel.h"

#include <bit>

namespace llmc::emulator {
namespace {

using testing::Each;
constexpr Vendor nvidia = Vendor::Nvidia, amd = Vendor::Amd;

/// Each lane's value of an i32 expression.
Words evaluate(Vendor vendor, const std::string &expression) {
  return TestKernel{vendor, "%quadruple = shl i32 %thread, 2\n"
                            "%next = add i32 %quadruple, 4\n"
                            "%result = " +
                                expression +
                                "\nstore i32 %result, ptr addrspace(1) %myOut"}
      .run();
}

float evaluate(Vendor vendor, const std::string &function, float x) {
  Words out = TestKernel{vendor, "%x = load float, ptr addrspace(1) %in\n"
                                 "%y = call float @llvm." +
                                     function +
                                     "(float %x)\n"
                                     "store float %y, ptr addrspace(1) %myOut"}
                  .run({std::bit_cast<uint32_t>(x)});
  return std::bit_cast<float>(out[0]);
}

Words forLanes(unsigned (*function)(unsigned)) {
  Words words(32);
  for (unsigned lane = 0; lane < 32; ++lane)
    words[lane] = function(lane);
  return words;
}

TEST(Instruction, Shuffles) {
  auto shuffle = [](const char *mode, unsigned b, unsigned c) {
    return evaluate(nvidia, fmt::format("call i32 @llvm.nvvm.shfl.sync.{}.i32("
                                        "i32 -1, i32 %thread, i32 {}, i32 {})",
                                        mode, b, c));
  };
  EXPECT_EQ(shuffle("bfly", 5, 31), forLanes([](unsigned l) { return l ^ 5; }));
  EXPECT_THAT(shuffle("idx", 39, 31), Each(7));
  // What CUDA's headers pass for a width of 8.
  constexpr unsigned width8 = (32 - 8) << 8 | 31;
  EXPECT_EQ(shuffle("idx", 3, width8),
            forLanes([](unsigned l) { return l / 8 * 8 + 3; }));
  // A lane may read an earlier segment, but keeps its value for a later one.
  EXPECT_EQ(shuffle("bfly", 8, width8),
            forLanes([](unsigned l) { return l & ~8U; }));
}

TEST(Instruction, AmdLaneExchanges) {
  auto call = [](const std::string &text) {
    return evaluate(amd, "call i32 @llvm.amdgcn." + text);
  };
  EXPECT_EQ(call("ds.bpermute(i32 %next, i32 %thread)"),
            forLanes([](unsigned l) { return (l + 1) % 32; }));
  // The assembler's swizzle(SWAP,4), (BROADCAST,8,2) and (QUAD_PERM,3,2,1,0).
  EXPECT_EQ(call("ds.swizzle(i32 %thread, i32 u0x101f)"),
            forLanes([](unsigned l) { return l ^ 4; }));
  EXPECT_EQ(call("ds.swizzle(i32 %thread, i32 u0x58)"),
            forLanes([](unsigned l) { return l / 8 * 8 + 2; }));
  EXPECT_EQ(call("ds.swizzle(i32 %thread, i32 u0x801b)"),
            forLanes([](unsigned l) { return l ^ 3; }));
  EXPECT_EQ(call("permlanex16.i32(i32 0, i32 %thread, i32 u0x87654321, "
                 "i32 u0x0fedcba9, i1 0, i1 0)"),
            forLanes([](unsigned l) { return (l + 1) % 16 + (l < 16) * 16; }));
  EXPECT_THAT(call("readfirstlane.i32(i32 %next)"), Each(4));
  EXPECT_THAT(call("readlane.i32(i32 %next, i32 9)"), Each(40));
}

TEST(Instruction, BytePermutations) {
  EXPECT_THAT(evaluate(nvidia, "call i32 @llvm.nvvm.prmt(i32 u0x83020100, "
                               "i32 u0x07060504, i32 u0xb962)"),
              Each(0xff000602));
  auto perm = [](const std::string &selector) {
    return evaluate(amd, "call i32 @llvm.amdgcn.perm(i32 u0x87060504, "
                         "i32 u0x03028100, i32 u0x" +
                             selector + ")");
  };
  EXPECT_THAT(perm("0d0c0602"), Each(0xff000602));
  EXPECT_THAT(perm("0b0a0908"), Each(0xff0000ff));
}

TEST(Instruction, DotProducts) {
  // (-1, 2, 3, 4) . (5, -2, 7, 8) + 100
  EXPECT_THAT(evaluate(nvidia, "call i32 @llvm.nvvm.idp4a.s.s(i32 u0x040302ff, "
                               "i32 u0x0807fe05, i32 100)"),
              Each(144));
  EXPECT_THAT(evaluate(amd,
                       "call i32 @llvm.amdgcn.sudot4(i1 0, i32 u0x040302ff, "
                       "i1 1, i32 u0x0807fe05, i32 100, i1 0)"),
              Each(144 + 256 * 5));
}

TEST(Instruction, FastMathFlushesDenormals) {
  EXPECT_EQ(evaluate(nvidia, "nvvm.ex2.approx.f32", -130), 0x1p-130F);
  EXPECT_EQ(evaluate(nvidia, "nvvm.ex2.approx.ftz.f32", -130), 0);
  EXPECT_EQ(evaluate(amd, "amdgcn.exp2.f32", 3), 8);
  EXPECT_EQ(evaluate(amd, "amdgcn.rcp.f32", 4), 0.25);
  EXPECT_EQ(evaluate(amd, "amdgcn.rcp.f32", 0x1p127F), 0);
  EXPECT_EQ(evaluate(amd, "exp2.f32", -2), 0.25);
}

TEST(Instruction, NarrowFloatsRoundToEven) {
  TestKernel kernel{.body = R"(
    %x = load float, ptr addrspace(1) %myIn
    %b = fptrunc float %x to bfloat
    %h = fptrunc float %x to half
    %second = getelementptr i16, ptr addrspace(1) %myOut, i32 1
    store half %h, ptr addrspace(1) %myOut
    store bfloat %b, ptr addrspace(1) %second)"};
  Words out = kernel.run({0x3f808000, 0x3f818000});
  EXPECT_EQ(out[0], 0x3f803c04);
  EXPECT_EQ(out[1], 0x3f823c0c);
}

TEST(Instruction, TablesLocalArraysAndBlockCopies) {
  TestKernel kernel{.vendor = amd,
                    .body = R"(
    %local = alloca [2 x i32], addrspace(5)
    call void @llvm.memcpy.p5.p4.i64(ptr addrspace(5) %local,
                                     ptr addrspace(4) @table, i64 8, i1 0)
    %odd = and i32 %thread, 1
    %slot = getelementptr i32, ptr addrspace(5) %local, i32 %odd
    %value = load i32, ptr addrspace(5) %slot
    store i32 %value, ptr addrspace(1) %myOut)",
                    .globals = "@table = internal addrspace(4) constant "
                               "[2 x i32] [i32 10, i32 11]"};
  EXPECT_EQ(kernel.run(), forLanes([](unsigned l) { return 10 + l % 2; }));
}

} // namespace
} // namespace llmc::emulator
