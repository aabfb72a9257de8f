// Sessions of several slots: their messages, their overlap and their failures.

#include "runtime/core/Team.h"
#include "runtime/devices/gpu/Seating.h"
#include "test/unit/runtime/SessionFixture.h"

namespace llmc::test {
namespace {

using namespace runtime;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class SplitTest : public SessionFixture {
protected:
  SplitTest() { toy.split(); }
};

TEST_F(SplitTest, DescribesEachSlotAndTheirSum) {
  open({.device = "cpu,x86-64,cpu", .threads = 1});
  const llmc_session_info &info = *llmc_session_get_info(session);
  EXPECT_STREQ(info.options.device, "3 x CPU, 1 thread");
  EXPECT_STREQ(info.target, "x86-64");
  ASSERT_EQ(info.slot_count, 3U);
  EXPECT_EQ(info.slots[0].cache_bytes, 0U);
  EXPECT_EQ(info.slots[1].cache_bytes, ToyArtifact::context * sizeof(int32_t));
  EXPECT_EQ(info.cache_bytes, info.slots[1].cache_bytes);
  EXPECT_EQ(info.weight_bytes, 3 * info.slots[0].weight_bytes);
}

TEST_F(SplitTest, AProfileListsEachDevicesLaunchesInTurn) {
  open({.step_tokens = 5, .profile = true});
  ASSERT_EQ(append(create(), ids), LLMC_OK);
  const llmc_launch *launches = nullptr;
  size_t count = 0;
  ASSERT_EQ(llmc_session_get_launches(session, &launches, &count), LLMC_OK);
  ASSERT_EQ(count, 5U);
  EXPECT_STREQ(launches[4].name, "list");
  for (size_t index = 1; index < count; ++index)
    EXPECT_GE(launches[index].start,
              launches[index - 1].start + launches[index - 1].seconds);
}

TEST_F(SplitTest, RefusesAPlanThatCouldHang) {
  using namespace schema;
  // The former program, which is slot 1, comes first.
  auto transfers = [](PlanT &plan) -> auto & {
    return plan.programs[0]->entries[0]->transfers;
  };
  const std::vector<std::pair<const char *, std::function<void(PlanT &)>>>
      cases = {
          {"never arrives", [&](PlanT &plan) { transfers(plan).pop_back(); }},
          {"never arrives",
           [](PlanT &plan) { plan.messages[0]->receivers = {1, 2}; }},
          {"a wrong slot", [](PlanT &plan) { plan.messages[0]->sender = 1; }},
          {"a wrong slot", [](PlanT &plan) { plan.messages[1]->sender = 3; }},
          {"message is missing", [](PlanT &plan) { plan.messages.pop_back(); }},
          {"out of order",
           [&](PlanT &plan) { std::ranges::reverse(transfers(plan)); }},
          {"outside its space",
           [](PlanT &plan) { plan.messages[1]->row_bytes *= 2; }},
          {"has no program", [](PlanT &plan) { plan.programs[2]->slot = 3; }},
          {"has the logits", [](PlanT &plan) { plan.logits_slot = 3; }},
          {"wrong kind",
           [](PlanT &plan) { plan.programs[0]->device = DeviceKind::Cuda; }},
          {"no fixed size", [](PlanT &plan) {
             ProgramT &program = *plan.programs[0];
             program.expressions.back() = {
                 static_cast<uint64_t>(Parameter::Processors), 0,
                 Operator::Parameter};
           }}};
  for (const auto &[message, damage] : cases) {
    ToyArtifact damaged = toy;
    damage(*damaged.header.plans[0]);
    EXPECT_EQ(load(damaged.serialize()).status, LLMC_BAD_ARTIFACT) << message;
    EXPECT_THAT(llmc_last_error(), HasSubstr(message));
  }
}

/// Runs no kernels, and calls back before each stretch of them.
class FakeDevice final : public Device {
public:
  FakeDevice(const Artifact &artifact, const schema::Program &program,
             std::function<void()> onLaunch)
      : Device(artifact, program), onLaunch(std::move(onLaunch)) {
    place = "fake";
  }

  void checkRoom(const Footprint &) override {}
  std::byte *makeMailbox(uint64_t) override { return nullptr; }
  DeviceMemory load(const MemoryPlan &plan, Host &) override {
    inputs.resize(plan.inputs);
    return {.hostInputs = inputs.data()};
  }
  void run(const Step &step) override { runStretches(step); }
  void download(Range) override {}
  void settle() noexcept override {}
  void timeProbe(uint32_t, uint32_t, uint64_t, uint64_t,
                 std::span<double>) override {}

private:
  void launch(const Step &, size_t, size_t) override { onLaunch(); }
  void copyIn(const std::byte *, Region) override {}
  void awaitCopyIn() override {}
  void copyOut(Region, std::byte *) override {}

  std::function<void()> onLaunch;
  std::vector<std::byte> inputs;
};

class TeamTest : public SplitTest {
protected:
  /// Takes a prompt through the slots in six chunks, as an append does.
  void runChunks(const std::function<void()> &inFirstStage,
                 const std::function<void()> &inSecondStage) {
    Artifact artifact(MemoryFile(toy.serialize()).path());
    std::vector programs = artifact.programs();
    Devices devices;
    devices.emplace_back(new FakeDevice(artifact, *programs[1], inFirstStage));
    devices.emplace_back(new FakeDevice(artifact, *programs[0], inSecondStage));
    devices.emplace_back(new FakeDevice(artifact, *programs[2], {}));
    Team team(std::move(devices), withDefaults({}, artifact.model()));
    Host host;
    team.load(host);
    PagedCache cache(team.slots[0].layout.geometry, 0);
    llmc_input input = {cache.create(), ids.data(), 2, 1};
    for (int chunk = 0; chunk < 6; ++chunk) {
      cache.admit({&input, 1});
      team.nextBatch().take({&input, 1}, cache);
      team.submit();
    }
    team.finish();
  }
};

TEST_F(TeamTest, TheFirstStageStartsAChunkWhileTheSecondIsInTheLast) {
  std::atomic<int> begun = 0;
  int ended = 0;
  Signal signal;
  runChunks(
      [&] {
        ++begun;
        signal.wake();
      },
      // Stages that took turns would wait here for ever.
      [&] {
        ++ended;
        signal.await([&] { return begun > std::min(ended, 5); });
      });
  EXPECT_EQ(ended, 6);
}

TEST_F(TeamTest, AFailureEndsTheWaitsOfTheSlotsAroundIt) {
  for (int failing : {1, 4, 6}) {
    int chunk = 0;
    auto melt = [&] {
      if (++chunk == failing)
        fail(LLMC_DEVICE_ERROR, "it melted");
    };
    EXPECT_THAT([&] { runChunks([] {}, melt); },
                ThrowsMessage<Error>("slot 1 (fake): it melted"));
  }
}

TEST(SeatingTest, MovesSlotsOnlyToMakeRoom) {
  auto seat = [](std::vector<int> needs, std::vector<int> sizes) {
    Seating seating(needs.size(), sizes.size());
    for (size_t slot = 0; slot < needs.size(); ++slot)
      seating.seat(slot, [&](size_t moved, size_t card) {
        return needs[moved] <= sizes[card];
      });
    return seating.cardOf;
  };
  EXPECT_THAT(seat({9, 20, 9}, {24, 24, 24, 24}), ElementsAre(0, 1, 2));
  EXPECT_THAT(seat({9, 14, 20}, {24, 16, 12}), ElementsAre(2, 1, 0));
  EXPECT_THAT(seat({20, 15}, {12, 24}), ElementsAre(1, std::nullopt));
}

} // namespace
} // namespace llmc::test
