// The drivers' rules. test/e2e/test_emulator.py has those that need real
// binaries or the stand-in libraries themselves.

#include "test/emulator/driver/Gpu.h"
#include "test/emulator/driver/Image.h"
#include "test/emulator/tests/TestKernel.h"

namespace llmc::emulator {
namespace {

using testing::Each;

const Card &cardOf(std::string_view target) {
  return *std::ranges::find(cards, target, &Card::target);
}

std::string ptx(const char *version, const char *target) {
  return fmt::format(".version {}\n.target {}\n", version, target);
}

TEST(Image, PtxNeedsItsDriverAndNoOlderCard) {
  auto check = [](const std::string &text, const char *card, unsigned driver) {
    return Image(text.c_str()).check(cardOf(card), {.nvidiaDriver = driver});
  };
  EXPECT_EQ(check(ptx("8.0", "sm_86"), "sm_90", 536), Result::Success);
  EXPECT_EQ(check(ptx("8.2", "sm_86"), "sm_86", 536), Result::Success);
  EXPECT_EQ(check(ptx("8.3", "sm_86"), "sm_86", 536),
            Result::UnsupportedPtxVersion);
  EXPECT_EQ(check(ptx("8.0", "sm_86"), "sm_80", 580), Result::InvalidPtx);
  EXPECT_EQ(check(ptx("8.0", "sm_86"), "gfx1100", 580), Result::InvalidImage);
  EXPECT_EQ(check("text", "sm_86", 580), Result::InvalidImage);
}

/// An sm_86 with 1 MiB, and a kernel that copies 32 words.
struct Driver : testing::Test {
  Driver() {
    TestKernel copy{.body = "%v = load i32, ptr addrspace(1) %myIn\n"
                            "store i32 %v, ptr addrspace(1) %myOut"};
    writeFile("sm_86.ll", copy.ir());
    writeFile("sm_86.ptx", image);
    gpu.loadModule(&module, image.c_str());
    gpu.getFunction(&function, module, "test");
    gpu.createStream(&stream);
    gpu.allocate(&in, bytes);
    gpu.allocate(&out, bytes);
  }

  Result launch(unsigned sharedBytes = 0, unsigned blocks = 1) {
    void *arguments[] = {&in, &out};
    return gpu.launch(function, {blocks}, {32}, sharedBytes, stream, arguments);
  }

  Words readOut() {
    Words words(32);
    gpu.download(words.data(), out, bytes, stream);
    gpu.synchronize(stream);
    return words;
  }

  static constexpr size_t bytes = 128;
  std::string image = ptx("8.0", "sm_86");
  Options options{.irDirectory = testDirectory(), .memoryBytes = {1 << 20}};
  Gpu gpu{cardOf("sm_86"), 0, options};
  Module *module;
  Function *function;
  Stream *stream;
  uint64_t in, out;
};

TEST_F(Driver, WorkWaitsForASynchronization) {
  Words source(32, 1), result(32, 0);
  gpu.upload(in, source.data(), bytes, stream);
  launch();
  gpu.download(result.data(), out, bytes, stream);
  EXPECT_THAT(result, Each(0));
  std::ranges::fill(source, 2);
  gpu.synchronize(stream);
  EXPECT_THAT(result, Each(2));
}

TEST_F(Driver, AwaitingAnEventDoesOnlyTheWorkBeforeIt) {
  Words early(32, 0), late(32, 0);
  Event *event;
  gpu.createEvent(&event);
  gpu.fill(in, 1, bytes, stream);
  gpu.download(early.data(), in, bytes, stream);
  gpu.recordEvent(event, stream);
  gpu.download(late.data(), in, bytes, stream);
  float milliseconds;
  EXPECT_STOPS(gpu.getElapsedTime(&milliseconds, event, event), "not happened");
  gpu.awaitEvent(event);
  EXPECT_THAT(early, Each(0x01010101));
  EXPECT_THAT(late, Each(0));
}

TEST_F(Driver, OnlySm90OverlapsLaunches) {
  EXPECT_STOPS(gpu.allowOverlap(stream), "cannot overlap another on sm_86");
}

TEST_F(Driver, ALaunchOverlapsOnlyAKernel) {
  Gpu hopper(cardOf("sm_90"), 1, options);
  hopper.createStream(&stream);
  EXPECT_STOPS(hopper.allowOverlap(stream), "only a kernel");
}

TEST_F(Driver, AGraphKeepsItsArgumentsAndRunsOnlyWhenLaunched) {
  gpu.fill(in, 1, bytes, stream);
  gpu.beginCapture(stream);
  launch();
  EXPECT_STOPS(gpu.synchronize(stream), "being captured");
  Graph *graph;
  GraphInstance *instance;
  gpu.endCapture(stream, &graph);
  gpu.instantiateGraph(&instance, graph);
  gpu.destroyGraph(graph);
  EXPECT_THAT(readOut(), Each(~0U));

  in = 0;
  gpu.launchGraph(instance, stream);
  EXPECT_THAT(readOut(), Each(0x01010101));
}

TEST_F(Driver, SharedMemoryAbove48KiBNeedsTheOptIn) {
  EXPECT_EQ(launch(48 * 1024), Result::Success);
  EXPECT_STOPS(launch(48 * 1024 + 1), "49153 bytes .* but allowed 49152");
  EXPECT_EQ(gpu.allowSharedMemory(function, 99 * 1024 + 1),
            Result::InvalidValue);
  EXPECT_EQ(gpu.allowSharedMemory(function, 99 * 1024), Result::Success);
  EXPECT_EQ(launch(99 * 1024), Result::Success);
}

TEST_F(Driver, MemoryRunsOut) {
  uint64_t address;
  EXPECT_EQ(gpu.allocate(&address, 1 << 20), Result::OutOfMemory);
  gpu.release(in);
  gpu.release(out);
  EXPECT_EQ(gpu.allocate(&address, 1 << 20), Result::Success);
}

TEST_F(Driver, BadAddresses) {
  EXPECT_STOPS((gpu.fill(in, 0, bytes + 1, stream), readOut()), "outside");
  EXPECT_STOPS(gpu.copy(in, in + 4, 8, stream), "overlaps");
  EXPECT_STOPS(gpu.release(in + 4), "no allocation starts");
  EXPECT_STOPS((gpu.release(in), launch(), readOut()), "has been freed");
  void *pinned;
  gpu.allocatePinned(&pinned, 16);
  EXPECT_STOPS(gpu.upload(in, pinned, 17, stream), "runs off a pinned");
  EXPECT_DEATH(*reinterpret_cast<volatile int *>(in) = 0, "");
}

TEST_F(Driver, CardsShareNothing) {
  Gpu other(cardOf("sm_86"), 1, options);
  EXPECT_STOPS(other.synchronize(stream), "no stream of the current context");
  other.createStream(&stream);
  other.fill(in, 0, bytes, stream);
  EXPECT_STOPS(other.synchronize(stream), "not in this card's memory");
}

TEST_F(Driver, BadLaunches) {
  EXPECT_STOPS(launch(0, 0), "cannot have 0 blocks");
  Function *missing;
  EXPECT_EQ(gpu.getFunction(&missing, module, "missing"), Result::NotFound);
  EXPECT_STOPS(gpu.loadModule(&module, ptx("8.0", "sm_80").c_str()),
               "--save-temps");
  gpu.unloadModule(module);
  EXPECT_STOPS(launch(), "no function");
}

} // namespace
} // namespace llmc::emulator
