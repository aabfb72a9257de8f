// The C API of libllmc-mpi: exceptions out as texts.

#include "llmc/mpi.h"

#include "runtime/mpi/World.h"

using namespace llmc::runtime;

namespace {

/// Never destroyed: after a failure, the process exits with MPI still running.
World *world = nullptr;

const char *attempt(const auto &action) noexcept {
  try {
    action();
    return nullptr;
  } catch (const std::exception &error) {
    static std::string startFailure;
    return world ? world->abandon(error.what())
                 : (startFailure = error.what()).c_str();
  }
}

const char *send(void *, uint32_t to, uint32_t channel, const void *data,
                 size_t size) {
  return attempt([&] {
    world->send(to, channel, {static_cast<const std::byte *>(data), size});
  });
}

const char *receive(void *, uint32_t from, uint32_t channel, void *data,
                    size_t size) {
  return attempt([&] {
    world->receive(from, channel, {static_cast<std::byte *>(data), size});
  });
}

void cancel(void *) { world->abandon("this rank has failed"); }

} // namespace

const char *llmc_mpi_start(uint32_t timeoutSeconds, llmc_transport *transport) {
  if (world)
    return "MPI has been started already";
  return attempt([&] {
    world = new World(timeoutSeconds);
    *transport = {.rank = static_cast<uint32_t>(world->rank),
                  .rank_count = static_cast<uint32_t>(world->size),
                  .local_rank = static_cast<uint32_t>(world->localRank),
                  .send = send,
                  .receive = receive,
                  .cancel = cancel};
  });
}

const char *llmc_mpi_finish() {
  return world ? attempt([] { world->finish(); }) : "MPI has not been started";
}
