// Sliding windows, RoPE's long frequencies, and the cache against plain lists.

#include "test/unit/runtime/SessionFixture.h"

#include <map>
#include <numeric>
#include <random>

namespace llmc::test {
namespace {

constexpr uint32_t slack = 2 * ToyArtifact::pageTokens;

Tokens countTo(uint32_t length) {
  Tokens tokens(length);
  std::iota(tokens.begin(), tokens.end(), 0);
  return tokens;
}

class CacheTest : public SessionFixture {
protected:
  /// How many tokens are computed when these are added.
  uint32_t costOf(llmc_sequence sequence, const Tokens &tokens) {
    ToyArtifact::computed = 0;
    EXPECT_EQ(append(sequence, tokens), LLMC_OK) << llmc_last_error();
    return ToyArtifact::computed;
  }
  void truncate(llmc_sequence sequence, uint32_t length) {
    EXPECT_EQ(llmc_sequence_truncate(session, sequence, length), LLMC_OK);
  }
  bool usedLongRope(uint32_t row = 0) {
    const float *logits = nullptr;
    EXPECT_EQ(llmc_get_logits(session, row, &logits), LLMC_OK);
    return logits && logits[ToyArtifact::vocabulary - 1] == 1;
  }
};

TEST_F(CacheTest, AWindowsMemoryDoesNotGrowWithTheContext) {
  toy.header.model->max_context = 1 << 20;
  toy.program().pools[0]->page_bytes = 0;
  toy.addWindow(100);
  for (uint32_t context : {1000, 1 << 20}) {
    open({.context = context, .sequences = 2, .step_tokens = 64});
    uint64_t tokens =
        llmc_session_get_info(session)->cache_bytes / sizeof(int32_t);
    EXPECT_LE(tokens, 2 * (100 + slack + 2 * ToyArtifact::pageTokens) + 64);
  }
}

TEST_F(CacheTest, DroppingAFewTokensCostsNothing) {
  toy.addWindow(5);
  open({.step_tokens = 7});
  llmc_sequence sequence = create();
  for (uint32_t length = slack; length <= ToyArtifact::context; ++length) {
    truncate(sequence, 0);
    EXPECT_EQ(costOf(sequence, countTo(length)), length);
    truncate(sequence, length - slack);
    EXPECT_EQ(costOf(sequence, {1}), 1U) << length;
  }
}

TEST_F(CacheTest, GoingBackBeyondTheWindowComputesTheRestAgain) {
  toy.addWindow(5);
  open({.step_tokens = 7});
  llmc_sequence sequence = create();
  ASSERT_EQ(append(sequence, countTo(40)), LLMC_OK);
  truncate(sequence, 20);
  EXPECT_EQ(readHistory(session, 0), countTo(40));
  EXPECT_EQ(costOf(sequence, {20}), 21U);
  EXPECT_EQ(readHistory(session, 0), countTo(21));
}

TEST_F(CacheTest, OnlyCrossingTheRopeLimitComputesASequenceAgain) {
  toy.header.model->long_rope_after = 16;
  open({.step_tokens = 3});
  llmc_sequence sequence = create();
  EXPECT_EQ(costOf(sequence, countTo(16)), 16U);
  EXPECT_FALSE(usedLongRope());
  EXPECT_EQ(costOf(sequence, {16}), 17U);
  EXPECT_TRUE(usedLongRope());
  truncate(sequence, 10);
  EXPECT_EQ(costOf(sequence, countTo(7)), 7U);
  truncate(sequence, 10);
  EXPECT_EQ(costOf(sequence, {10}), 11U);
  EXPECT_FALSE(usedLongRope());

  truncate(sequence, 0);
  EXPECT_EQ(llmc_sequence_expect(session, sequence, 41), LLMC_CONTEXT_EXCEEDED);
  ASSERT_EQ(llmc_sequence_expect(session, sequence, 17), LLMC_OK);
  for (int32_t token = 0; token < 20; ++token) {
    EXPECT_EQ(costOf(sequence, {token}), 1U);
    EXPECT_TRUE(usedLongRope());
  }
}

TEST_F(CacheTest, ARecomputationThatLacksPagesChangesNothing) {
  toy.header.model->long_rope_after = 9;
  open({.sequences = 2, .cache_tokens = 16});
  llmc_sequence parent = create();
  ASSERT_EQ(append(parent, ids), LLMC_OK);
  llmc_sequence child = fork(parent);
  EXPECT_EQ(append(child, {10}), LLMC_CACHE_FULL);
  EXPECT_EQ(length(child), ids.size());
  EXPECT_EQ(readHistory(session, 0), ids);
  truncate(child, 8);
  EXPECT_EQ(costOf(child, {9}), 1U);
}

struct Setting {
  uint32_t window;
  bool hasFullPool;
  uint32_t longRopeAfter;
  /// 0 for a cache that can never be full.
  uint32_t cacheTokens;
  bool isSplit = false;
};

/// Makes random calls, and keeps each sequence as a plain list beside them.
class RandomCacheTest : public CacheTest,
                        public testing::WithParamInterface<Setting> {
protected:
  static constexpr uint32_t sequences = 5;
  static constexpr uint32_t stepTokens = 12;

  struct List {
    Tokens tokens;
    uint32_t expected = 0;
  };

  void editASequence() {
    auto &[chosen, list] = *std::next(lists.begin(), random() % lists.size());
    uint32_t action = random() % 16;
    if (action < 3 && lists.size() < sequences) {
      lists[fork(chosen)] = list;
    } else if (action == 3 && lists.size() > 1) {
      ASSERT_EQ(llmc_sequence_free(session, chosen), LLMC_OK);
      lists.erase(llmc_sequence{chosen});
    } else if (action == 4) {
      list.expected = random() % ToyArtifact::context;
      ASSERT_EQ(llmc_sequence_expect(session, chosen, list.expected), LLMC_OK);
    } else if (action < 12) {
      list.tokens.resize(random() % (list.tokens.size() + 1));
      list.expected = 0;
      truncate(chosen, list.tokens.size());
    }
  }

  llmc_input makeInput(llmc_sequence sequence, uint32_t most) {
    uint32_t count = 1 + random() % most;
    return {sequence, &source[random() % (source.size() - count)], count, 1};
  }

  /// Adds tokens by a step or an append, and returns what it asked for.
  std::vector<llmc_input> addTokens(llmc_status &status) {
    std::vector<llmc_input> inputs;
    if (random() % 8 == 0) {
      inputs = {makeInput(lists.rbegin()->first, 2 * stepTokens)};
      status = llmc_append(session, inputs[0].sequence, inputs[0].tokens,
                           inputs[0].token_count);
      return inputs;
    }
    uint32_t room = stepTokens;
    for (const auto &[sequence, list] : lists)
      if (room && (random() % 2 || room == stepTokens)) {
        inputs.push_back(makeInput(sequence, std::min(room, 5U)));
        room -= inputs.back().token_count;
      }
    status = step(inputs);
    return inputs;
  }

  void checkRow(uint32_t row, const List &list) {
    const Setting &setting = GetParam();
    Tokens visible = list.tokens;
    if (!setting.hasFullPool && visible.size() > setting.window)
      std::fill(visible.begin(), visible.end() - setting.window, -2);
    ASSERT_EQ(readHistory(session, row), visible);
    uint32_t length = std::max<uint32_t>(visible.size(), list.expected);
    ASSERT_EQ(usedLongRope(row),
              setting.longRopeAfter && length > setting.longRopeAfter);
  }

  const Tokens source = countTo(ToyArtifact::denormal);
  std::mt19937 random{1}; // NOLINT(bugprone-random-generator-seed)
  std::map<llmc_sequence, List> lists;
};

TEST_P(RandomCacheTest, ForksTruncationsAndStepsMatchPlainLists) {
  const Setting &setting = GetParam();
  toy.header.model->long_rope_after = setting.longRopeAfter;
  if (!setting.hasFullPool)
    toy.program().pools[0]->page_bytes = 0;
  if (setting.window)
    toy.addWindow(setting.window);
  if (setting.isSplit)
    toy.split();
  open({.threads = setting.window ? 1U : 3U,
        .sequences = sequences,
        .cache_tokens = setting.cacheTokens,
        .step_tokens = stepTokens});

  lists[create()] = {};
  std::map<llmc_status, int> outcomes;
  // Threads that wait for each other are slow on a busy machine.
  int rounds = setting.isSplit ? 1000 : 5000;
  for (int round = 0; round < rounds; ++round) {
    SCOPED_TRACE(round);
    editASequence();
    llmc_status status = LLMC_OK;
    std::vector<llmc_input> inputs = addTokens(status);
    ++outcomes[status];
    for (uint32_t row = 0; status == LLMC_OK && row < inputs.size(); ++row) {
      const llmc_input &input = inputs[row];
      List &list = lists[input.sequence];
      list.tokens.insert(list.tokens.end(), input.tokens,
                         input.tokens + input.token_count);
      ASSERT_NO_FATAL_FAILURE(checkRow(row, list));
    }
    for (const auto &[sequence, list] : lists)
      ASSERT_EQ(length(sequence), list.tokens.size());
  }
  EXPECT_GT(outcomes[LLMC_OK], rounds / 5);
  EXPECT_GT(outcomes[LLMC_CONTEXT_EXCEEDED], rounds / 500);
  EXPECT_EQ(outcomes.size(), setting.cacheTokens ? 3U : 2U);

  // No page has leaked if a whole context fits again.
  for (const auto &[sequence, list] : lists)
    truncate(sequence, 0);
  EXPECT_EQ(append(lists.begin()->first, countTo(ToyArtifact::context)),
            LLMC_OK);
}

INSTANTIATE_TEST_SUITE_P(
    Settings, RandomCacheTest,
    testing::Values(Setting{0, true, 0, 60}, Setting{0, true, 14, 40},
                    Setting{1, true, 0, 0}, Setting{4, false, 0, 40},
                    Setting{5, true, 0, 60}, Setting{6, false, 22, 0},
                    Setting{9, true, 14, 60}, Setting{64, true, 0, 40},
                    Setting{5, true, 14, 60, /*isSplit=*/true}));

} // namespace
} // namespace llmc::test
