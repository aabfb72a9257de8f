// Steps, sequences and the choice of a device, through the C API.

#include "test/unit/runtime/SessionFixture.h"

#include <xmmintrin.h>

#include <fstream>

namespace llmc::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

using SessionTest = SessionFixture;

TEST_F(SessionTest, LongPromptsGoInChunks) {
  open({.step_tokens = 2});
  ASSERT_EQ(append(create(), ids), LLMC_OK);
  EXPECT_EQ(readHistory(session, 0), ids);
}

TEST_F(SessionTest, AnUnfilledCacheMayExceedTheMemory) {
  if (std::ifstream("/proc/sys/vm/overcommit_memory").get() == '2')
    GTEST_SKIP() << "this system counts address space as memory";
  toy.program().pools[0]->page_bytes = uint64_t{1} << 38;
  open({});
  ASSERT_EQ(append(create(), ids), LLMC_OK);
  EXPECT_EQ(readHistory(session, 0), ids);
}

TEST_F(SessionTest, RowsFollowTheOrderOfTheirTokens) {
  open({.sequences = 3, .logit_rows = 3});
  ASSERT_EQ(step({{create(), &ids[0], 4, 2},
                  {create(), &ids[4], 1, 0},
                  {create(), &ids[5], 2, 1}}),
            LLMC_OK);
  EXPECT_THAT(readHistory(session, 0), ElementsAre(1, 2, 3));
  EXPECT_THAT(readHistory(session, 1), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(readHistory(session, 2), ElementsAre(6, 7));
  const float *logits = nullptr;
  EXPECT_EQ(llmc_get_logits(session, 3, &logits), LLMC_INVALID_ARGUMENT);
}

TEST_F(SessionTest, ARefusedStepChangesNothing) {
  open({.context = 10, .sequences = 2, .cache_tokens = 12, .step_tokens = 9});
  llmc_sequence first = create();
  llmc_sequence second = create();
  ASSERT_EQ(append(first, {1, 2, 3}), LLMC_OK);

  const int32_t *in = ids.data();
  const Tokens bad = {-1, ToyArtifact::vocabulary};
  const std::vector<std::pair<std::vector<llmc_input>, llmc_status>> cases = {
      {{{second, in, 1, 0}, {first, in, 8, 0}}, LLMC_CONTEXT_EXCEEDED},
      {{{first, in, 2, 0}, {second, in, 5, 0}}, LLMC_CACHE_FULL},
      {{{first, in, 1, 0}, {first, in, 1, 0}}, LLMC_INVALID_ARGUMENT},
      {{{first, in, 1, 0}, {second, in, 9, 0}}, LLMC_INVALID_ARGUMENT},
      {{{first, in, 1, 0}, {7, in, 1, 0}}, LLMC_INVALID_ARGUMENT},
      {{{first, in, 3, 3}}, LLMC_INVALID_ARGUMENT},
      {{{first, in, 1, 2}}, LLMC_INVALID_ARGUMENT},
      {{{first, in, 0, 0}}, LLMC_INVALID_ARGUMENT},
      {{{first, nullptr, 1, 0}}, LLMC_INVALID_ARGUMENT},
      {{{first, &bad[0], 1, 0}}, LLMC_INVALID_ARGUMENT},
      {{{first, &bad[1], 1, 0}}, LLMC_INVALID_ARGUMENT},
      {{}, LLMC_INVALID_ARGUMENT}};
  for (const auto &[inputs, status] : cases) {
    EXPECT_EQ(step(inputs), status) << llmc_last_error();
    EXPECT_EQ(length(first), 3U);
    EXPECT_EQ(length(second), 0U);
    EXPECT_THAT(readHistory(session, 0), ElementsAre(1, 2, 3));
  }
  // No page has leaked: these two take all three.
  EXPECT_EQ(step({{first, in, 1, 0}, {second, in, 8, 0}}), LLMC_OK);
}

TEST_F(SessionTest, AFailedAppendKeepsTheFormerLength) {
  open({.cache_tokens = 8, .step_tokens = 2});
  llmc_sequence sequence = create();
  ASSERT_EQ(append(sequence, {7}), LLMC_OK);
  EXPECT_EQ(append(sequence, ids), LLMC_CACHE_FULL);
  ASSERT_EQ(append(sequence, {8}), LLMC_OK);
  EXPECT_THAT(readHistory(session, 0), ElementsAre(7, 8));
}

TEST_F(SessionTest, TheLastWriterOfASharedPageKeepsIt) {
  open({.sequences = 3, .cache_tokens = 12, .logit_rows = 3});
  llmc_sequence parent = create();
  ASSERT_EQ(append(parent, {1, 2}), LLMC_OK);
  ASSERT_EQ(step({{fork(parent), &ids[4], 1, 1},
                  {parent, &ids[5], 1, 1},
                  {fork(parent), &ids[6], 1, 1}}),
            LLMC_OK);
  for (int32_t row = 0; row < 3; ++row)
    EXPECT_THAT(readHistory(session, row), ElementsAre(1, 2, 5 + row));
  EXPECT_EQ(llmc_sequence_create(session, &parent), LLMC_CACHE_FULL);
}

TEST_F(SessionTest, ARowThatIsNotFiniteFailsAlone) {
  open({.sequences = 2});
  ASSERT_EQ(
      step({{create(), &ToyArtifact::poison, 1, 1}, {create(), &ids[0], 1, 1}}),
      LLMC_OK);
  const float *logits = nullptr;
  EXPECT_EQ(llmc_get_logits(session, 0, &logits), LLMC_NOT_FINITE);
  EXPECT_THAT(llmc_last_error(), HasSubstr("NaN"));
  EXPECT_THAT(llmc_last_error(), HasSubstr("f16's range"));
  EXPECT_THAT(readHistory(session, 1), ElementsAre(1));
}

TEST_F(SessionTest, AStepSamplesEachRowOrNone) {
  open({.sequences = 3});
  llmc_artifact *artifact = nullptr;
  ASSERT_EQ(
      llmc_artifact_open(MemoryFile(toy.serialize()).path().c_str(), &artifact),
      LLMC_OK);
  // A row's best token is where its greatest id lies, until it has been picked.
  llmc_sampling settings = {.repetition_penalty = 1, .presence_penalty = 100};
  llmc_sampler *first = nullptr, *second = nullptr;
  ASSERT_EQ(llmc_sampler_create(artifact, &settings, &first), LLMC_OK);
  ASSERT_EQ(llmc_sampler_create(artifact, &settings, &second), LLMC_OK);

  std::vector<llmc_input> inputs = {{create(), &ids[0], 3, 1},
                                    {create(), &ids[0], 1, 0},
                                    {create(), &ToyArtifact::poison, 1, 1}};
  Tokens tokens(3, 7);
  auto sample = [&](std::vector<llmc_sampler *> samplers) {
    return llmc_step_and_sample(session, inputs.data(), inputs.size(),
                                samplers.data(), tokens.data());
  };
  EXPECT_EQ(sample({first, nullptr, first}), LLMC_INVALID_ARGUMENT);
  EXPECT_EQ(sample({first, second, nullptr}), LLMC_INVALID_ARGUMENT);
  EXPECT_EQ(length(0), 0U);
  EXPECT_EQ(sample({first, nullptr, second}), LLMC_NOT_FINITE);
  EXPECT_THAT(tokens, ElementsAre(7, 7, 7));

  for (const llmc_input &input : inputs)
    ASSERT_EQ(llmc_sequence_truncate(session, input.sequence, 0), LLMC_OK);
  inputs[2].tokens = ids.data();
  EXPECT_EQ(sample({first, nullptr, second}), LLMC_OK);
  EXPECT_THAT(tokens, ElementsAre(2, -1, 0));
  EXPECT_EQ(sample({first, nullptr, second}), LLMC_OK);
  EXPECT_THAT(tokens, ElementsAre(5, -1, 1));
  llmc_sampler_free(first);
  llmc_sampler_free(second);
  llmc_artifact_free(artifact);
}

TEST_F(SessionTest, KernelsFlushDenormalsAndTheCallerDoesNot) {
  open({});
  unsigned mode = _mm_getcsr() & ~_MM_EXCEPT_MASK;
  ASSERT_EQ(append(create(), {ToyArtifact::denormal}), LLMC_OK);
  EXPECT_EQ(_mm_getcsr() & ~_MM_EXCEPT_MASK, mode);
  const float *logits = nullptr;
  ASSERT_EQ(llmc_get_logits(session, 0, &logits), LLMC_OK);
  EXPECT_EQ(logits[0], 0.0F);
}

TEST_F(SessionTest, ProfilesCountTheLaunchesThatRan) {
  open({.step_tokens = 4, .profile = true});
  ASSERT_EQ(append(create(), ids), LLMC_OK);
  const llmc_kernel_time *times = nullptr;
  size_t count = 0;
  ASSERT_EQ(llmc_session_take_profile(session, &times, &count), LLMC_OK);
  ASSERT_EQ(count, 2U);
  EXPECT_STREQ(times[0].name, "store");
  EXPECT_EQ(times[0].launches, 3U);
  EXPECT_EQ(times[1].launches, 1U);
}

TEST_F(SessionTest, TakesTheBestCpuPlanOrTheOneNamed) {
  toy.addTarget("x86-64-v3", schema::DeviceKind::Cpu, 3);
  toy.addTarget("x86-64-v9", schema::DeviceKind::Cpu, 9);
  open({});
  EXPECT_STREQ(llmc_session_get_info(session)->target,
               __builtin_cpu_supports("avx2") ? "x86-64-v3" : "x86-64");
  open({.device = "x86-64"});
  EXPECT_STREQ(llmc_session_get_info(session)->target, "x86-64");
}

TEST_F(SessionTest, RefusesOptionsByName) {
  toy.addTarget("x86-64-v9", schema::DeviceKind::Cpu, 9);
  const std::vector<std::pair<llmc_session_options, const char *>> cases = {
      {{.device = "cuda"}, "it was compiled for x86-64, x86-64-v9"},
      {{.device = "cpu:1"}, "no kernels for device 'cpu:1'"},
      {{.device = "cpu+ptx"}, "no kernels for device"},
      {{.device = "x86-64-v9"}, "this CPU lacks"},
      {{.device = "cuda:"}, "does not name one device"},
      {{.device = "cuda:-1"}, "does not name one device"},
      {{.device = "cpu,"}, "does not name one device"},
      {{.device = "cpu,cpu"}, "for 1 device, and 'cpu,cpu' names 2"},
      {{.threads = 100000}, "100000 threads are too many"},
      {{.context = ToyArtifact::context + 1}, "--rope-scale"},
      {{.sequences = UINT32_MAX}, "sequences are too many"}};
  for (const auto &[options, message] : cases) {
    EXPECT_NE(load(toy.serialize(), options).status, LLMC_OK);
    EXPECT_THAT(llmc_last_error(), HasSubstr(message));
  }
}

} // namespace
} // namespace llmc::test
