// Expressions, the choice of an entry, and the size of scratch.

#include "runtime/core/Schedule.h"
#include "test/unit/runtime/ToyArtifact.h"

#include <gmock/gmock.h>

namespace llmc::test {
namespace {

using namespace schema;
using testing::ElementsAre;

class ScheduleTest : public testing::Test {
protected:
  ScheduleTest() {
    program.entries.clear();
    program.expressions.clear();
  }
  uint32_t add(Operator op, uint64_t lhs, uint32_t rhs = 0) {
    program.expressions.emplace_back(lhs, rhs, op);
    return program.expressions.size() - 1;
  }
  uint32_t constant(uint64_t value) { return add(Operator::Constant, value); }
  uint32_t parameter(Parameter which) {
    return add(Operator::Parameter, static_cast<uint64_t>(which));
  }
  /// An entry of one launch.
  LaunchT &addEntry(uint32_t maxTokens, uint32_t maxRows, uint32_t tasks,
                    uint32_t scratch) {
    EntryT &entry = *program.entries.emplace_back(std::make_unique<EntryT>());
    entry.max_tokens = maxTokens;
    entry.max_logit_rows = maxRows;
    entry.scratch_bytes = scratch;
    entry.launches.push_back(std::make_unique<LaunchT>());
    entry.launches[0]->tasks = tasks;
    return *entry.launches[0];
  }
  runtime::Schedule build(runtime::StepLimits limits) {
    builder.Clear();
    builder.Finish(Program::Pack(builder, &program));
    runtime::Schedule schedule(
        *flatbuffers::GetRoot<Program>(builder.GetBufferPointer()), 6, limits);
    runtime::Spaces spaces;
    spaces[Space::Scratch] = {1000, 100};
    schedule.bind(spaces);
    return schedule;
  }

  ToyArtifact toy;
  ProgramT &program = toy.program();
  flatbuffers::FlatBufferBuilder builder;
};

TEST_F(ScheduleTest, EvaluatesEachOperator) {
  uint32_t tokens = parameter(Parameter::Tokens);
  uint32_t processors = parameter(Parameter::Processors);
  LaunchT &launch = addEntry(0, 0, tokens, tokens);
  for (Operator op : {Operator::Add, Operator::Multiply, Operator::CeilDivide,
                      Operator::Min, Operator::Max})
    launch.arguments.emplace_back(add(op, tokens, processors), Space::Value);
  launch.arguments.emplace_back(
      add(Operator::CeilDivide, tokens, parameter(Parameter::LogitRows)),
      Space::Value);
  launch.arguments.emplace_back(parameter(Parameter::QueryTiles),
                                Space::Scratch);

  runtime::Schedule schedule = build({16, 1, 1});
  auto arguments = schedule.resolve({13, 0, 5})[0].arguments;
  EXPECT_THAT(std::vector(arguments.begin(), arguments.end()),
              ElementsAre(19, 78, 3, 6, 13, 0, 1005));
}

TEST_F(ScheduleTest, RunsTheFirstEntryThatFitsAndSkipsEmptyLaunches) {
  addEntry(1, 0, parameter(Parameter::LogitRows), 0);
  addEntry(0, 2, constant(20), 0);
  addEntry(0, 0, constant(30), 0);
  runtime::Schedule schedule = build({16, 16, 1});
  EXPECT_EQ(schedule.resolve({1, 1, 1})[0].tasks, 1U);
  EXPECT_TRUE(schedule.resolve({1, 0, 1}).empty());
  EXPECT_EQ(schedule.resolve({9, 2, 3})[0].tasks, 20U);
  EXPECT_EQ(schedule.resolve({9, 3, 3})[0].tasks, 30U);
}

TEST_F(ScheduleTest, ScratchIsTheMostThatAnyEntryNeedsAtItsLimits) {
  uint32_t tokens = parameter(Parameter::Tokens);
  addEntry(4, 0, tokens, add(Operator::Multiply, tokens, constant(100)));
  addEntry(0, 0, tokens, add(Operator::Multiply, tokens, constant(10)));
  EXPECT_EQ(build({2, 1, 1}).scratchBytes(), 200U);
  EXPECT_EQ(build({16, 1, 1}).scratchBytes(), 400U);
  EXPECT_EQ(build({64, 1, 1}).scratchBytes(), 640U);
}

TEST(StepLimitsTest, BoundsTheTilesOfEverySplitExactly) {
  auto tiles = [](uint32_t tokens) { return (tokens + 3) / 4; };
  for (uint32_t tokens = 1; tokens < 20; ++tokens) {
    uint32_t most = 0;
    for (uint32_t first = 0; first <= tokens; ++first)
      for (uint32_t second = 0; first + second <= tokens; ++second)
        most = std::max(most, tiles(first) + tiles(second) +
                                  tiles(tokens - first - second));
    runtime::StepLimits limits = {tokens, 1, 3};
    EXPECT_EQ(limits.largestShape(4).queryTiles, most) << tokens;
  }
}

} // namespace
} // namespace llmc::test
