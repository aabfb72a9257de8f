// Messages between the processes of an `mpirun`, with no wait that cannot end.

#include "runtime/mpi/World.h"

#include "runtime/core/Error.h"

#include <array>
#include <climits>

namespace llmc::runtime {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// The channels' tags follow it.
constexpr int beatTag = 0;

void check(int result) {
  if (result == MPI_SUCCESS)
    return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(result, text.data(), &length);
  fail(LLMC_DEVICE_ERROR, "MPI failed: ", text.data());
}

int countOf(Bytes bytes) {
  checkLimit("bytes in a message", bytes.size(), INT_MAX);
  return static_cast<int>(bytes.size());
}

bool hasEnded(MPI_Request &request) {
  int isDone = 0;
  check(MPI_Test(&request, &isDone, MPI_STATUS_IGNORE));
  return isDone;
}

} // namespace

World::World(uint32_t timeoutSeconds) : timeoutSeconds(timeoutSeconds) {
  int level = 0;
  check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level));
  if (level < MPI_THREAD_SERIALIZED)
    fail(LLMC_DEVICE_ERROR, "this MPI was built without support for threads");
  check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  check(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  check(MPI_Comm_size(MPI_COMM_WORLD, &size));
  MPI_Comm machine = MPI_COMM_NULL;
  check(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank,
                            MPI_INFO_NULL, &machine));
  check(MPI_Comm_rank(machine, &localRank));
  check(MPI_Comm_free(&machine));
  unanswered.resize(size);
  watcher = std::thread(&World::watch, this);
}

World::Lock World::enter() {
  Lock lock(mutex);
  if (!failure.empty())
    fail(LLMC_DEVICE_ERROR, failure);
  return lock;
}

const char *World::abandon(const char *reason) {
  Lock lock(mutex);
  if (failure.empty())
    failure = reason;
  return failure.c_str();
}

void World::poll(const auto &isDone) {
  for (Clock::time_point start = Clock::now();;) {
    if (Lock lock = enter(); isDone())
      return;
    // A pause adds a few percent at most to the wait so far.
    Clock::duration waited = Clock::now() - start;
    if (waited < 1ms)
      std::this_thread::yield();
    else
      std::this_thread::sleep_for(std::min<Clock::duration>(waited / 64, 2ms));
  }
}

void World::post(int to, int tag, Bytes bytes) {
  Outgoing &message = outgoing.emplace_back();
  message.bytes.assign(bytes.begin(), bytes.end());
  check(MPI_Isend(message.bytes.data(), countOf(bytes), MPI_BYTE, to, tag,
                  MPI_COMM_WORLD, &message.request));
}

void World::retireSends() {
  outgoing.remove_if(
      [](Outgoing &message) { return hasEnded(message.request); });
}

void World::send(int to, uint32_t channel, Bytes bytes) {
  Lock lock = enter();
  post(to, beatTag + 1 + channel, bytes);
  retireSends();
  if (!outgoing.empty())
    hasWork.notify_one();
}

void World::receive(int from, uint32_t channel, std::span<std::byte> bytes) {
  MPI_Request request = MPI_REQUEST_NULL;
  poll([&] {
    if (request == MPI_REQUEST_NULL)
      check(MPI_Irecv(bytes.data(), countOf(bytes), MPI_BYTE, from,
                      beatTag + 1 + channel, MPI_COMM_WORLD, &request));
    return hasEnded(request);
  });
}

void World::tradeBeats() {
  for (int peer = 0; peer < size; ++peer) {
    if ((peer == 0) == (rank == 0))
      continue;
    // A probe that finds nothing is what makes MPI look, so it takes two.
    for (int misses = 0, hasCome = 0; misses < 2; misses += !hasCome) {
      check(MPI_Iprobe(peer, beatTag, MPI_COMM_WORLD, &hasCome,
                       MPI_STATUS_IGNORE));
      if (!hasCome)
        continue;
      check(MPI_Recv(nullptr, 0, MPI_BYTE, peer, beatTag, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE));
      unanswered[peer] = 0;
    }
    if (unanswered[peer]++ > timeoutSeconds)
      fail(LLMC_DEVICE_ERROR, "rank ", peer,
           " is lost: it has been silent for ", timeoutSeconds,
           " s; check its machine and the network");
    post(peer, beatTag, {});
  }
}

void World::watch() {
  Lock lock(mutex);
  try {
    for (auto nextBeat = Clock::now(); failure.empty() && !isFinishing;) {
      if (Clock::now() >= nextBeat) {
        tradeBeats();
        nextBeat = Clock::now() + 1s;
      }
      retireSends();
      hasWork.wait_until(lock,
                         outgoing.empty() ? nextBeat : Clock::now() + 100us);
    }
  } catch (const std::exception &error) {
    failure = error.what();
  }
}

void World::finish() {
  MPI_Request barrier = MPI_REQUEST_NULL;
  poll([&] {
    if (barrier == MPI_REQUEST_NULL)
      check(MPI_Ibarrier(MPI_COMM_WORLD, &barrier));
    return isFinishing = hasEnded(barrier);
  });
  hasWork.notify_one();
  watcher.join();
  check(MPI_Finalize());
}

} // namespace llmc::runtime
