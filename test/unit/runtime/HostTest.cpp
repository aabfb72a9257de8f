// The library as a guest: callbacks, memory, files, and the host's own state.

#include "test/unit/runtime/KeptArtifact.h"
#include "test/unit/runtime/SessionFixture.h"
#include "test/unit/runtime/StandIn.h"

#include <xmmintrin.h>

#include <cfenv>
#include <csignal>
#include <filesystem>
#include <thread>

namespace llmc::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using ArtifactHandle =
    std::unique_ptr<llmc_artifact, void (*)(llmc_artifact *)>;

ArtifactHandle openFile(const std::string &path) {
  llmc_artifact *artifact = nullptr;
  EXPECT_EQ(llmc_artifact_open(path.c_str(), &artifact), LLMC_OK);
  return {artifact, llmc_artifact_free};
}

class HostTest : public SessionFixture {
protected:
  using Report = std::tuple<llmc_activity, uint64_t, uint64_t>;

  ~HostTest() override { standin::play({}); }

  llmc_status openMonitored(const llmc_session_options &options) {
    llmc_monitor monitor = {
        .user = this,
        .progress =
            [](void *user, llmc_activity activity, uint64_t done,
               uint64_t total) {
              auto &test = *static_cast<HostTest *>(user);
              test.reports.emplace_back(activity, done, total);
              return test.goesOn();
            },
        .log =
            [](void *user, llmc_level level, const char *message) {
              static_cast<HostTest *>(user)->log.emplace_back(level, message);
            }};
    Loaded loaded = load(toy.serialize(), options, monitor);
    owner = std::move(loaded.session);
    session = owner.get();
    return loaded.status;
  }

  void cancelAtReport(size_t number) {
    reports.clear();
    goesOn = [=, this] { return reports.size() != number; };
  }

  std::function<bool()> goesOn = [] { return true; };
  std::vector<Report> reports;
  std::vector<std::pair<llmc_level, std::string>> log;
};

TEST_F(HostTest, HearsOfProgressAndOfTheDevice) {
  constexpr uint64_t size = 100 << 20;
  toy.header.segments[ToyArtifact::WeightsSegment]->loaded_size =
      size - toy.segments[ToyArtifact::WeightsSegment].size();
  toy.addTarget("sm_86", schema::DeviceKind::Cuda, 86);
  ASSERT_EQ(openMonitored({.threads = 1, .step_tokens = 5}), LLMC_OK);
  ASSERT_EQ(append(create(), ids), LLMC_OK);
  EXPECT_THAT(reports, ElementsAre(Report{LLMC_LOADING, 0, size},
                                   Report{LLMC_LOADING, 64 << 20, size},
                                   Report{LLMC_LOADING, size, size},
                                   Report{LLMC_APPENDING, 0, 9},
                                   Report{LLMC_APPENDING, 5, 9},
                                   Report{LLMC_APPENDING, 9, 9}));
  EXPECT_THAT(
      log,
      ElementsAre(
          testing::Pair(LLMC_LEVEL_INFO, HasSubstr("x86-64 kernels on CPU")),
          testing::Pair(LLMC_LEVEL_WARNING, HasSubstr("no GPU here suits"))));
}

TEST_F(HostTest, CancelsLoadingOnSeveralGpus) {
  toy.moveToGpu(schema::DeviceKind::Cuda);
  toy.split();
  standin::play({.cards = 3});
  for (size_t report = 1; report <= 4; ++report) {
    cancelAtReport(report);
    EXPECT_EQ(openMonitored({}), LLMC_CANCELLED);
    EXPECT_THAT(standin::findFaults(), testing::IsEmpty());
  }
}

TEST_F(HostTest, ACancelledAppendKeepsTheSequence) {
  toy.split();
  ASSERT_EQ(openMonitored({.step_tokens = 4}), LLMC_OK);
  llmc_sequence sequence = create();
  ASSERT_EQ(append(sequence, {7, 7}), LLMC_OK);
  for (size_t report = 1; report <= 4; ++report) {
    cancelAtReport(report);
    EXPECT_EQ(append(sequence, ids), LLMC_CANCELLED);
    EXPECT_EQ(length(sequence), 2U);
  }
  goesOn = []() -> bool { throw 1; };
  EXPECT_EQ(append(sequence, ids), LLMC_INTERNAL_ERROR);
  cancelAtReport(0);
  ASSERT_EQ(append(sequence, {8}), LLMC_OK);
  EXPECT_THAT(readHistory(session, 0), ElementsAre(7, 7, 8));
}

TEST_F(HostTest, LendsMemoryUntilTheLastHandleIsFreed) {
  std::string file = toy.serialize();
  alignas(LLMC_MEMORY_ALIGNMENT) std::array<char, 1 << 15> bytes{};
  ASSERT_EQ(file.copy(bytes.data(), bytes.size()), file.size());
  int releases = 0;
  llmc_artifact *artifact = nullptr;
  auto lend = [&](size_t offset, size_t size) {
    return llmc_artifact_open_memory(
        &bytes[offset], size, [](void *user) { ++*static_cast<int *>(user); },
        &releases, &artifact);
  };
  EXPECT_EQ(lend(64, file.size()), LLMC_INVALID_ARGUMENT);
  EXPECT_EQ(lend(0, file.size() - 1), LLMC_BAD_ARTIFACT);
  EXPECT_EQ(lend(0, 0), LLMC_BAD_ARTIFACT);
  ASSERT_EQ(lend(0, file.size()), LLMC_OK);

  const void *text = nullptr;
  size_t size = 0;
  ASSERT_EQ(llmc_artifact_get_text(artifact, &text, &size), LLMC_OK);
  EXPECT_EQ(text, &bytes[file.rfind("text")]);
  ASSERT_EQ(llmc_session_create(artifact, nullptr, &session), LLMC_OK);
  llmc_artifact_free(artifact);
  EXPECT_EQ(append(create(), ids), LLMC_OK);
  EXPECT_EQ(releases, 0);
  llmc_session_free(session);
  EXPECT_EQ(releases, 1);
}

TEST_F(HostTest, AFileMayBeRenamedOverButNotOverwritten) {
  const std::string path =
      testing::TempDir() + "llmc-" + std::to_string(getpid()) + ".llmc";
  const std::string first = readKeptArtifact(2), second = readKeptArtifact(1);
  std::ofstream(path) << first;
  ArtifactHandle artifact = openFile(path);
  std::ofstream(path + ".new") << second;
  std::filesystem::rename(path + ".new", path);
  EXPECT_EQ(generate(artifact.get()), generate(first));

  // Cut to nothing, as `cp` begins; shorter; and as long as it was.
  for (const std::string &other :
       {std::string(), second, std::string(first.size(), 'x')}) {
    std::ofstream(path) << first;
    artifact = openFile(path);
    llmc_session_options options = {.device = "cpu"};
    ASSERT_EQ(llmc_session_create(artifact.get(), &options, &session), LLMC_OK);
    owner.reset(session);
    std::ofstream(path) << other;
    EXPECT_EQ(append(create(), ids), LLMC_BAD_ARTIFACT);
    EXPECT_THAT(llmc_last_error(), HasSubstr("overwritten while in use"));
    EXPECT_EQ(generate(artifact.get()).status, LLMC_BAD_ARTIFACT);
    EXPECT_STREQ(llmc_artifact_get_info(artifact.get())->name, "version2");
  }
  std::filesystem::remove(path);
}

TEST_F(HostTest, AGpuNeedsTheFileOnlyToLoad) {
  toy.moveToGpu(schema::DeviceKind::Hip);
  standin::play({.cards = 1});
  MemoryFile file(toy.serialize());
  ASSERT_EQ(llmc_session_create(openFile(file.path()).get(), nullptr, &session),
            LLMC_OK);
  owner.reset(session);
  std::filesystem::resize_file(file.path(), 0);
  EXPECT_EQ(append(create(), ids), LLMC_OK);
}

TEST_F(HostTest, KeepsItsFloatModeAndTheResultsDoNotChange) {
  const std::string file = readKeptArtifact(2);
  const Output expected = generate(file);
  std::fesetround(FE_UPWARD);
  _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON);
  std::feclearexcept(FE_ALL_EXCEPT);
  // Any rounding at all under the host's mode would now end the process.
  feenableexcept(FE_ALL_EXCEPT);
  unsigned before = _mm_getcsr();
  Output output = generate(file);
  unsigned after = _mm_getcsr();
  std::fesetenv(FE_DFL_ENV);
  EXPECT_EQ(after, before);
  EXPECT_EQ(output, expected);
}

TEST_F(HostTest, KeepsItsLocaleAndSignalHandlers) {
  struct Grouped : std::numpunct<char> {
    std::string do_grouping() const override { return "\1"; }
  };
  auto listHandlers = [] {
    std::vector<void (*)(int)> handlers;
    for (int number = 1; number < NSIG; ++number)
      if (struct sigaction action{}; sigaction(number, nullptr, &action) == 0)
        handlers.push_back(action.sa_handler);
    return handlers;
  };
  const std::string file = readKeptArtifact(2);
  const auto handlers = listHandlers();
  const std::locale grouped(std::locale::classic(), new Grouped);
  std::locale::global(grouped);

  open({});
  EXPECT_EQ(generate(file).status, LLMC_OK);
  EXPECT_EQ(append(create(), {12345}), LLMC_INVALID_ARGUMENT);
  EXPECT_THAT(llmc_last_error(), HasSubstr("token 12345 is not"));
  EXPECT_EQ(listHandlers(), handlers);
  EXPECT_EQ(std::locale::global(std::locale::classic()), grouped);
}

TEST_F(HostTest, RunsTwoModelsFromSeveralThreads) {
  const std::array artifacts = {
      openFile(MemoryFile(readKeptArtifact(2)).path()),
      openFile(MemoryFile(toy.serialize()).path())};
  const std::array expected = {generate(artifacts[0].get(), 2),
                               generate(artifacts[1].get(), 2)};
  ASSERT_EQ(expected[0].status, LLMC_OK);
  ASSERT_EQ(expected[1].status, LLMC_OK);
  auto work = [&](size_t own) {
    for (size_t turn = own; turn < own + 10; ++turn) {
      std::string path = "/no/" + std::to_string(own);
      llmc_artifact *none = nullptr;
      llmc_artifact_open(path.c_str(), &none);
      EXPECT_EQ(generate(artifacts[turn % 2].get(), 2), expected[turn % 2]);
      EXPECT_THAT(llmc_last_error(), HasSubstr(path));
    }
    llmc_machine *machine = nullptr;
    const char *verdict = nullptr;
    ASSERT_EQ(llmc_machine_examine(nullptr, &machine), LLMC_OK);
    EXPECT_EQ(
        llmc_machine_check(machine, artifacts[0].get(), nullptr, &verdict),
        LLMC_OK);
    llmc_machine_free(machine);
  };
  std::array<std::jthread, 4> threads;
  for (size_t index = 0; index < threads.size(); ++index)
    threads[index] = std::jthread(work, index);
}

} // namespace
} // namespace llmc::test
