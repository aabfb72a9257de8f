// A driver that fails at any call, a device that is lost, and one that hangs.

#include "test/unit/runtime/StandIn.h"
#include "test/unit/runtime/ToyArtifact.h"

#include <gmock/gmock.h>

#include <set>
#include <thread>

namespace llmc::test {
namespace {

using schema::DeviceKind;
using testing::HasSubstr;
using testing::IsEmpty;

struct Outcome {
  llmc_status status = LLMC_OK;
  std::string note;
};

/// A vendor, and whether the toy is split among three of its cards.
class FailureTest
    : public testing::TestWithParam<std::tuple<DeviceKind, bool>> {
protected:
  FailureTest() {
    auto [kind, isSplit] = GetParam();
    ToyArtifact toy;
    toy.moveToGpu(kind);
    if (isSplit)
      toy.split();
    file = toy.serialize();
    cards = isSplit ? 3 : 1;
  }
  ~FailureTest() override { standin::play({}); }

  /// Loads, takes each kind of step and frees all, with and without a profile.
  Outcome live(uint32_t timeoutMilliseconds = 0) const {
    Outcome outcome;
    for (bool profile : {false, true})
      if (outcome.status == LLMC_OK)
        liveOnce(profile, timeoutMilliseconds, outcome);
    return outcome;
  }

  void liveOnce(bool profile, uint32_t timeout, Outcome &outcome) const {
    auto [status, owner] =
        load(file, {.threads = 1, .sequences = 2, .profile = profile},
             {.timeout_milliseconds = timeout});
    llmc_session *session = owner.get();
    auto then = [&](auto function, auto... arguments) {
      status = status == LLMC_OK ? function(session, arguments...) : status;
    };
    const std::array<int32_t, 5> tokens = {1, 2, 3, 4, 5};
    llmc_sequence parent = 0, child = 0;
    llmc_limits limits{};
    then(llmc_sequence_create, &parent);
    then(llmc_append, parent, tokens.data(), tokens.size());
    then(llmc_sequence_fork, parent, &child);
    then(llmc_append, child, tokens.data(), 1);
    if (profile)
      then(llmc_session_measure_limits, &limits);
    outcome.status = status;
    if (session)
      outcome.note += llmc_session_get_info(session)->note;
  }

  /// Fails each call in turn, and returns the names of all.
  std::set<std::string> failEachCall(standin::Script script) const {
    std::set<std::string> names;
    script.cards = cards;
    for (script.failingCall = 1;; ++script.failingCall) {
      standin::play(script);
      standin::currentDevice() = hostsDevice;
      Outcome outcome = live();
      std::string name = standin::getRecord().failed;
      SCOPED_TRACE(name + ", call " + std::to_string(script.failingCall));
      if (name.empty()) {
        EXPECT_EQ(outcome.status, LLMC_OK) << llmc_last_error();
        return names;
      }
      check(name, outcome, script.failure);
      if (HasFailure())
        return names;
      if (outcome.status != LLMC_OK || !outcome.note.empty())
        names.insert(name);
    }
  }

  static void check(const std::string &name, const Outcome &outcome, int code) {
    EXPECT_THAT(standin::findFaults(), IsEmpty());
    EXPECT_EQ(standin::countContexts(), 0);
    if (name != "setCurrentDevice")
      EXPECT_EQ(standin::currentDevice(), hostsDevice);

    std::string cause = "(" + std::to_string(code) + ")";
    if (outcome.status != LLMC_OK) {
      EXPECT_THAT(outcome.status,
                  testing::AnyOf(LLMC_DEVICE_ERROR, LLMC_NO_DEVICE,
                                 LLMC_OUT_OF_MEMORY));
      EXPECT_THAT(llmc_last_error(), HasSubstr(cause));
    } else if (!outcome.note.empty()) {
      EXPECT_THAT(outcome.note, HasSubstr(cause)); // It did without graphs.
    } else {
      // These also come while a session is freed, which cannot fail, or while
      // cards are compared, which is only a hint.
      EXPECT_THAT(name, testing::ContainsRegex(
                            "^(free|destroy|unload|release)|"
                            "(push|pop)Context|CurrentDevice|"
                            "pollStream|retainContext|getMemoryInfo"));
    }
  }

  static constexpr int hostsDevice = 7;
  std::string file;
  int cards;
};

TEST_P(FailureTest, EachCallThatFailsIsReportedAndLeaksNothing) {
  std::set<std::string> reported = failEachCall({});
  EXPECT_THAT(reported,
              testing::IsSupersetOf({"allocate", "upload", "launch"}));
  // Several cards' calls come in any order, so a rare one may never be the one
  // that fails.
  if (cards > 1)
    return;
  bool isCuda = std::get<DeviceKind>(GetParam()) == DeviceKind::Cuda;
  std::vector<std::string> names;
#define LLMC_SYMBOL(member, symbol)                                            \
  if (isCuda)                                                                  \
    names.emplace_back(#member);
#include "runtime/devices/gpu/CudaSymbols.def"
#define LLMC_SYMBOL(member, symbol)                                            \
  if (!isCuda)                                                                 \
    names.emplace_back(#member);
#include "runtime/devices/gpu/HipSymbols.def"
  // The rest give things back, word an error, or follow a hang.
  for (const std::string &name : names)
    if (!reported.contains(name))
      EXPECT_THAT(name, testing::ContainsRegex(
                            "^(free|destroy|unload|release|pop|getErrorName|"
                            "getProperties|synchronize)"));
}

TEST_P(FailureTest, ALostDeviceIsReportedAndLeaksNothing) {
  constexpr int launchFailed = 719;
  EXPECT_THAT(failEachCall({.failure = launchFailed, .isLost = true}),
              testing::Contains("pollStream"));
}

TEST_P(FailureTest, AHungDeviceIsGivenUpAndFreedOnceItAnswers) {
  int errors = 0;
  for (uint64_t poll = 1; !HasFailure(); ++poll) {
    standin::play({.cards = cards, .hangingPoll = poll});
    Outcome outcome = live(/*timeoutMilliseconds=*/5);
    if (standin::getRecord().polls < poll)
      break;
    if (outcome.status != LLMC_OK) {
      ++errors;
      EXPECT_EQ(outcome.status, LLMC_DEVICE_ERROR);
      EXPECT_THAT(llmc_last_error(), HasSubstr("did not answer within 5 ms"));
    }
    // The card may still use its memory.
    EXPECT_THAT(standin::findFaults(), testing::Contains("allocate"));
    standin::recover();
    EXPECT_THAT(standin::findFaults(std::chrono::seconds(60)), IsEmpty());
  }
  EXPECT_GT(errors, 4);
}

TEST_P(FailureTest, SessionsOfSeveralThreadsShareTheCards) {
  standin::play({.cards = cards});
  {
    std::array<std::jthread, 3> threads;
    for (std::jthread &thread : threads)
      thread = std::jthread([&] { EXPECT_EQ(live().status, LLMC_OK); });
  }
  EXPECT_THAT(standin::findFaults(), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Vendors, FailureTest,
                         testing::Combine(testing::Values(DeviceKind::Cuda,
                                                          DeviceKind::Hip),
                                          testing::Bool()));

} // namespace
} // namespace llmc::test
