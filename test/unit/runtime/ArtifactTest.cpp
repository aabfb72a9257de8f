// Damaged, cut and inconsistent artifacts, and the making of random weights.

#include "runtime/core/Artifact.h"
#include "runtime/core/Random.h"
#include "test/unit/runtime/ToyArtifact.h"

#include <gmock/gmock.h>

#include <functional>
#include <random>
#include <set>

namespace llmc::test {
namespace {

using namespace schema;
using testing::HasSubstr;

void expectRefusal(const std::string &file, const std::string &message) {
  EXPECT_EQ(load(file).status, LLMC_BAD_ARTIFACT) << message;
  EXPECT_THAT(llmc_last_error(), HasSubstr(message));
}

TEST(ArtifactTest, NamesWhatIsWrongWithAFile) {
  std::string file = ToyArtifact().serialize();
  expectRefusal("", "not an llmc artifact");
  expectRefusal("GGUF" + file, "not an llmc artifact");
  expectRefusal(file + "x", "too long");
  for (size_t size = sizeof magic; size < file.size(); size += 1 + size / 8)
    expectRefusal(file.substr(0, size), "cut short");
  file[offsetof(Preamble, version)] = formatVersion + 1;
  expectRefusal(file, "format version " + std::to_string(formatVersion + 1));

  llmc_artifact *artifact = nullptr;
  EXPECT_EQ(llmc_artifact_open("/no/such.llmc", &artifact), LLMC_IO_ERROR);
  EXPECT_THAT(llmc_last_error(), HasSubstr("/no/such.llmc: No such file"));
  EXPECT_EQ(llmc_artifact_open("/", &artifact), LLMC_IO_ERROR);
  EXPECT_EQ(llmc_artifact_open(nullptr, &artifact), LLMC_INVALID_ARGUMENT);
  EXPECT_EQ(artifact, nullptr);
}

TEST(ArtifactTest, ChecksEveryIndexAndRange) {
  using Toy = ToyArtifact;
  auto launch = [](Toy &toy) -> LaunchT & {
    return *toy.program().entries[0]->launches[0];
  };
  auto addExpression = [](Expression expression) {
    return [=](Toy &toy) { toy.program().expressions.push_back(expression); };
  };
  auto reach = [&](size_t argument, uint64_t bytes) {
    return [=](Toy &toy) {
      launch(toy).extents[argument] = toy.program().expressions.size();
      toy.program().expressions.emplace_back(bytes, 0, Operator::Constant);
    };
  };
  const std::vector<std::pair<const char *, std::function<void(Toy &)>>> cases =
      {{"outside the file",
        [](Toy &toy) { toy.header.segments[0]->size = UINT64_MAX - 100; }},
       {"misaligned", [](Toy &toy) { toy.header.segments[0]->offset = 8; }},
       {"number of checksums",
        [](Toy &toy) { toy.header.segments[0]->checksums = {1}; }},
       {"larger in the file",
        [](Toy &toy) { toy.header.segments[0]->loaded_size = UINT64_MAX; }},
       {"outside their segment",
        [](Toy &toy) { toy.header.segments[1]->fills = {{7, 4, 0, 0}}; }},
       {"vocabulary", [](Toy &toy) { toy.header.model->logit_stride = 49; }},
       {"context", [](Toy &toy) { toy.header.model->default_context = 41; }},
       {"text segment", [](Toy &toy) { toy.header.model->text_segment = 3; }},
       {"no plan", [](Toy &toy) { toy.header.plans.clear(); }},
       {"weights are", [](Toy &toy) { toy.program().weights_segment = 3; }},
       {"image is", [](Toy &toy) { toy.program().images[0]->segment = 3; }},
       {"its image", [](Toy &toy) { toy.program().kernels[0]->offset = 24; }},
       {"page holds",
        [](Toy &toy) { toy.program().pools[0]->page_tokens = 0; }},
       {"has a window", [](Toy &toy) { toy.program().pools[0]->window = 4; }},
       {"has a window", [](Toy &toy) { toy.addWindow(0); }},
       {"differ in", [](Toy &toy) { toy.addWindow(4).page_tokens = 8; }},
       {"too many cache",
        [](Toy &toy) {
          toy.addWindow(4);
          toy.addWindow(4);
        }},
       {"tile holds", [](Toy &toy) { toy.program().query_tile = 0; }},
       {"every step",
        [](Toy &toy) { toy.program().entries[0]->max_tokens = 1; }},
       {"a later one", addExpression({0, 5, Operator::Add})},
       {"parameter is", addExpression({99, 0, Operator::Parameter})},
       {"operator is", addExpression({0, 0, Operator{99}})},
       {"kernel is", [&](Toy &toy) { launch(toy).kernel = 2; }},
       {"expression is", [&](Toy &toy) { launch(toy).tasks = 5; }},
       {"expression is", [&](Toy &toy) { launch(toy).bytes = 5; }},
       {"a probe is",
        [](Toy &toy) { toy.program().probes = {{1, 2, 1, Resource::Bytes}}; }},
       {"space is",
        [&](Toy &toy) { launch(toy).arguments[0] = {0, Space{99}}; }},
       {"outside its space, Cache",
        [](Toy &toy) {
          toy.program().expressions[0] = {1 << 20, 0, Operator::Constant};
        }},
       {"number of extents", [&](Toy &toy) { launch(toy).extents = {0}; }},
       {"expression is", [&](Toy &toy) { launch(toy).extents[0] = 5; }},
       // One byte beyond a page, and beyond the one row.
       {"outside its space, Cache", reach(0, Toy::pageTokens * 4 + 1)},
       {"outside its space, Logits", reach(1, 64 * 4 + 1)},
       {"overflows",
        [](Toy &toy) { toy.program().pools[0]->page_bytes = UINT64_MAX; }}};
  for (const auto &[message, damage] : cases) {
    Toy toy;
    damage(toy);
    expectRefusal(toy.serialize(), message);
  }
}

TEST(ArtifactTest, VerifiesEachPieceOfTheSegmentsInUse) {
  ToyArtifact toy;
  toy.segments[ToyArtifact::WeightsSegment] =
      std::string(2 * checksumPieceBytes, 'w') + "last";
  std::string file = toy.serialize();
  file[file.rfind("text")] = 'T';
  EXPECT_EQ(load(file).status, LLMC_OK);

  llmc_artifact *artifact = nullptr;
  ASSERT_EQ(llmc_artifact_open(MemoryFile(file).path().c_str(), &artifact),
            LLMC_OK);
  const void *data = nullptr;
  size_t size = 0;
  EXPECT_EQ(llmc_artifact_get_text(artifact, &data, &size), LLMC_BAD_ARTIFACT);
  llmc_artifact_free(artifact);

  file[file.rfind("last")] = 'L';
  expectRefusal(file, "segment 1 does not match its checksum");
}

TEST(ArtifactTest, LoadingSurvivesAnyHeaderWithARightChecksum) {
  const std::string intact = ToyArtifact().serialize();
  uint32_t headerBytes =
      reinterpret_cast<const Preamble *>(intact.data())->headerBytes;
  std::mt19937 random(3); // NOLINT(bugprone-random-generator-seed)
  std::set<llmc_status> outcomes;
  for (int round = 0; round < 5000; ++round) {
    std::string file = intact;
    for (int count = 1 + round % 3; count > 0; --count)
      file[sizeof(Preamble) + random() % headerBytes] = random();
    sealHeader(file);
    outcomes.insert(load(file, {.threads = 1, .sequences = 2}).status);
  }
  EXPECT_THAT(outcomes, testing::IsSupersetOf({LLMC_OK, LLMC_BAD_ARTIFACT}));
  EXPECT_FALSE(outcomes.contains(LLMC_INTERNAL_ERROR));
}

TEST(ArtifactTest, RandomWeightsFollowTheirMasksOnAnyNumberOfThreads) {
  constexpr uint32_t mask = 0x00ff00f0;
  constexpr uint32_t bits = 0x3c000001;
  constexpr uint64_t filled = checksumPieceBytes + 12;
  ToyArtifact toy;
  toy.segments[ToyArtifact::WeightsSegment] = "stor";
  SegmentT &segment = *toy.header.segments[ToyArtifact::WeightsSegment];
  segment.loaded_size = 4 + filled + 4;
  segment.fills = {{8, filled, mask, bits}};
  runtime::Artifact artifact(MemoryFile(toy.serialize()).path());

  auto loadWords = [&](uint32_t threads) {
    runtime::ThreadPool pool(threads);
    runtime::Host host;
    auto weights = artifact.load(ToyArtifact::WeightsSegment, pool, host);
    const auto *words =
        reinterpret_cast<const uint32_t *>(weights.bytes.data());
    return std::vector(words, words + weights.bytes.size() / 4);
  };
  std::vector<uint32_t> words = loadWords(1);
  EXPECT_TRUE(words == loadWords(3));
  EXPECT_EQ(std::memcmp(words.data(), "stor\0\0\0", 8), 0);
  EXPECT_EQ(words.back(), 0U);
  std::set<uint32_t> distinct(words.begin() + 2, words.end() - 1);
  EXPECT_EQ(distinct.size(), 1U << std::popcount(mask));
  for (uint32_t word : distinct)
    ASSERT_EQ(word & ~mask, bits);
}

TEST(ArtifactTest, RandomWeightsDependOnlyOnTheirPlace) {
  // The fill's pairs of words straddle the start of the second piece.
  constexpr uint64_t start = checksumPieceBytes - 12, filled = 28;
  ToyArtifact toy;
  SegmentT &segment = *toy.header.segments[ToyArtifact::WeightsSegment];
  segment.loaded_size = checksumPieceBytes + 64;
  segment.fills = {{start, filled, ~0U, 0}};
  runtime::Artifact artifact(MemoryFile(toy.serialize()).path());

  std::string expected = toy.segments[ToyArtifact::WeightsSegment];
  uint64_t size = expected.size() + segment.loaded_size;
  expected.resize(start);
  while (expected.size() < start + filled) {
    uint64_t words = runtime::randomAt(0, expected.size());
    expected.append(reinterpret_cast<const char *>(&words), sizeof words);
  }
  expected.resize(start + filled);
  expected.resize(size);

  runtime::ThreadPool pool(2);
  std::string unpacked(size, '?');
  std::span bytes = std::as_writable_bytes(std::span(unpacked));
  artifact.unpack(ToyArtifact::WeightsSegment, 0,
                  bytes.first(checksumPieceBytes), pool);
  artifact.unpack(ToyArtifact::WeightsSegment, checksumPieceBytes,
                  bytes.subspan(checksumPieceBytes), pool);
  EXPECT_TRUE(unpacked == expected);
  runtime::Host host;
  EXPECT_TRUE(std::ranges::equal(
      artifact.load(ToyArtifact::WeightsSegment, pool, host).bytes, bytes));
}

} // namespace
} // namespace llmc::test
