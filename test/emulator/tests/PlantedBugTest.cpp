// One bug of each kind in a kernel, beside the correct kernel where it is near.

#include "test/emulator/tests/TestKernel.h"

#include <set>

namespace llmc::emulator {
namespace {

using testing::Each;
constexpr Vendor nvidia = Vendor::Nvidia, amd = Vendor::Amd;

const std::string
    barrier = "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)\n",
    waveBarrier = "call void @llvm.nvvm.bar.warp.sync(i32 -1)\n",
    amdBarrier = "call void @llvm.amdgcn.s.barrier()\n",
    release = "fence syncscope(\"workgroup\") release\n",
    acquire = "fence syncscope(\"workgroup\") acquire\n",
    writeMine = "store i32 %thread, ptr addrspace(3) %myShared\n",
    clearMine = "store i32 1000, ptr addrspace(3) %myShared\n";

/// Outputs the shared word of thread `%thread ^ mask`.
std::string readOther(unsigned mask) {
  return fmt::format(R"(
    %other = xor i32 %thread, {}
    %theirs = getelementptr i32, ptr addrspace(3) @shared, i32 %other
    %value = load i32, ptr addrspace(3) %theirs
    store i32 %value, ptr addrspace(1) %myOut
    )",
                     mask);
}

Words run(const std::string &body, Vendor vendor = nvidia) {
  return TestKernel{.vendor = vendor, .body = body, .threads = 64}.run();
}

std::string unless(const std::string &condition, const std::string &code,
                   const std::string &otherwise = "") {
  return "%skip = icmp " + condition +
         "\nbr i1 %skip, label %else, label %then\nthen:\n" + code +
         "br label %end\nelse:\n" + otherwise + "br label %end\nend:\n";
}

TEST(PlantedBug, MissingBarrier) {
  EXPECT_EQ(run(writeMine + barrier + readOther(32))[3], 35);
  EXPECT_STOPS(run(writeMine + waveBarrier + readOther(32)),
               "kernel test, block 0, thread .*race.*with no barrier");
}

TEST(PlantedBug, BufferReusedWithNoBarrier) {
  std::string exchange = writeMine + barrier + readOther(32);
  EXPECT_EQ(run(exchange + barrier + clearMine)[3], 35);
  EXPECT_STOPS(run(exchange + clearMine),
               "race: .* shared byte .* with no barrier");
}

TEST(PlantedBug, OneOfManyReadersOverwrites) {
  std::string readAll = "%v = load i32, ptr addrspace(3) @shared\n";
  // Whichever lane runs first or last, the others' reads are remembered.
  for (unsigned writer : {0, 31, 32, 63})
    EXPECT_STOPS(run(readAll + waveBarrier +
                     unless(fmt::format("ne i32 %thread, {}", writer),
                            "store i32 1, ptr addrspace(3) @shared\n")),
                 "race");
}

TEST(PlantedBug, MissingWaveBarrier) {
  EXPECT_EQ(run(writeMine + waveBarrier + readOther(1))[3], 2);
  EXPECT_EQ(
      run(writeMine + "call void @llvm.amdgcn.wave.barrier()\n" + readOther(1),
          amd)[3],
      2);
  EXPECT_STOPS(run(writeMine + readOther(1)), "race.*with no wave barrier");
}

TEST(PlantedBug, ThreadsStoreDifferentValues) {
  auto storing = [](const std::string &value) {
    return "store i32 " + value + ", ptr addrspace(3) @shared\n" + barrier +
           readOther(0);
  };
  EXPECT_EQ(run(storing("7"))[0], 7);
  EXPECT_STOPS(run(storing("%thread")), "race: writes shared byte 0, .* wrote");
}

TEST(PlantedBug, AmdBarrierWithNoFence) {
  std::string read = readOther(32);
  EXPECT_EQ(run(writeMine + release + amdBarrier + acquire + read, amd)[3], 35);
  EXPECT_STOPS(run(writeMine + amdBarrier + acquire + read, amd),
               "no release fence");
  EXPECT_STOPS(run(writeMine + release + amdBarrier + read, amd),
               "no acquire fence");
}

TEST(PlantedBug, CopyUsedBeforeItsWait) {
  std::string copy = "call void @llvm.nvvm.cp.async.ca.shared.global.4("
                     "ptr addrspace(3) %myShared, ptr addrspace(1) %myIn)\n",
              commit = "call void @llvm.nvvm.cp.async.commit.group()\n";
  auto wait = [](unsigned groups) {
    return fmt::format("call void @llvm.nvvm.cp.async.wait.group(i32 {})\n",
                       groups);
  };
  EXPECT_THAT(run(copy + commit + commit + wait(1) + readOther(0)), Each(0));
  EXPECT_STOPS(run(copy + commit + wait(1) + readOther(0)), "has waited");
  EXPECT_STOPS(run(copy + wait(0) + readOther(0)), "has waited");
  // A wait covers only the thread's own copies.
  EXPECT_STOPS(run(copy + commit + barrier + wait(0) + readOther(32)),
               "has waited|race");
}

TEST(PlantedBug, Divergence) {
  EXPECT_STOPS(run(unless("eq i32 %thread, 37", waveBarrier)),
               "thread 37 .wave 1, lane 5.: diverged: it has returned");
  EXPECT_STOPS(run(unless("eq i32 %thread, 5", waveBarrier, waveBarrier)),
               "diverged: it is at bar.warp.sync .collective 2.");
  EXPECT_STOPS(run(unless("ult i32 %thread, 32", barrier)),
               "diverged: it is at barrier.* thread 0 has returned");
  EXPECT_STOPS(run("call void @llvm.nvvm.bar.warp.sync(i32 255)"),
               "member mask");
}

TEST(PlantedBug, LanesDisagreeOnAnOperand) {
  EXPECT_STOPS(run(R"(
    %a = insertelement <4 x i32> zeroinitializer, i32 %thread, i32 3
    %d = call <8 x i32> @llvm.amdgcn.wmma.i32.16x16x16.iu8(
        i1 1, <4 x i32> zeroinitializer, i1 1, <4 x i32> %a,
        <8 x i32> zeroinitializer, i1 0))",
                   amd),
               "lane 16.: gives WMMA another A or B than lane 0");
  EXPECT_STOPS(
      run("%v = call i32 @llvm.amdgcn.readlane.i32(i32 0, i32 %thread)", amd),
      "scalar operand");
}

/// Loads an i32 at a byte offset from a pointer.
std::string loadAt(const std::string &pointer, unsigned space, int offset) {
  return fmt::format("%p = getelementptr i8, ptr addrspace({0}) {1}, i32 {2}\n"
                     "%v = load i32, ptr addrspace({0}) %p, align 4\n"
                     "store i32 %v, ptr addrspace(1) %myOut\n",
                     space, pointer, offset);
}

TEST(PlantedBug, OutOfBounds) {
  EXPECT_STOPS(run(loadAt("%myIn", 1, 4)),
               "thread 63 .*4 bytes at offset 256 are outside allocation 0");
  EXPECT_STOPS(run(loadAt("%myOut", 1, -4)), "offset -4 are outside");
  EXPECT_STOPS(run(loadAt("null", 1, 0)), "not in this card's memory");
  EXPECT_STOPS(run(loadAt("@shared", 3, 1024)), "outside the 1024 of shared");
  EXPECT_STOPS(run("%a = alloca [4 x i32]\n" + loadAt("%a", 0, 16)),
               "outside a local array or table of 16");
}

TEST(PlantedBug, Misaligned) {
  EXPECT_STOPS(run(loadAt("%in", 1, 2)), "not aligned to 4");
  EXPECT_STOPS(run(loadAt("@shared", 3, 2)), "not aligned to 4");
  EXPECT_STOPS(run("%v = call i32 @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x1.b16("
                   "ptr addrspace(3) %myShared)"),
               "not aligned to 16");
}

TEST(PlantedBug, UnwrittenMemoryIsPoison) {
  EXPECT_THAT(run(""), Each(~0U));
  EXPECT_THAT(run(readOther(0)), Each(~0U));
  EXPECT_THAT(run("%a = alloca i32\n" + loadAt("%a", 0, 0)), Each(~0U));
}

TEST(PlantedBug, ResultDependsOnTheOrder) {
  for (const char *winner : {"%block", "%thread"}) {
    TestKernel kernel{
        .body = fmt::format("store i32 {}, ptr addrspace(1) %out", winner),
        .blocks = 8,
        .threads = 64};
    std::set<uint32_t> results;
    for (kernel.seed = 0; kernel.seed < 8; ++kernel.seed)
      results.insert(kernel.run()[0]);
    EXPECT_GT(results.size(), 2);
  }
}

TEST(PlantedBug, WhatCannotBeEmulated) {
  EXPECT_STOPS(run(R"(call void asm sideeffect "exit;", ""())"),
               "kernel test: cannot emulate inline assembly");
  EXPECT_STOPS(run("%c = call i32 @llvm.nvvm.read.ptx.sreg.clock()"),
               "unknown intrinsic.*clock");
  EXPECT_STOPS(run(amdBarrier, nvidia), "unknown intrinsic");
  EXPECT_STOPS(run("%v = atomicrmw add ptr addrspace(1) %out, i32 1 monotonic"),
               "cannot emulate.*atomicrmw");
  EXPECT_STOPS(run("unreachable\nrest:"), "undefined");
}

TEST(PlantedBug, WrongBlockSize) {
  auto declaring = [](Vendor vendor, const char *attribute) {
    return TestKernel{.vendor = vendor, .attributes = attribute, .threads = 64}
        .run();
  };
  EXPECT_EQ(declaring(nvidia, R"("nvvm.maxntid"="128,1,1")").size(), 64);
  EXPECT_STOPS(declaring(nvidia, R"("nvvm.maxntid"="32")"), "for 1 to 32");
  EXPECT_STOPS(declaring(nvidia, R"("nvvm.reqntid"="128")"), "for 128 to 128");
  EXPECT_STOPS(declaring(amd, R"("amdgpu-flat-work-group-size"="96,128")"),
               "launched with 64 threads but compiled for 96 to 128");
}

} // namespace
} // namespace llmc::emulator
