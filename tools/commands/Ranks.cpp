// Lets the processes of an `mpirun` share a command's session.

#include "tools/commands/Ranks.h"

#include "llmc/mpi.h"
#include "tools/commands/Model.h"
#include "tools/commands/Process.h"

namespace llmc::tools {
namespace {

llmc_transport transport = {};

/// Open MPI tells each process how many it has started.
bool hasOtherRanks() {
  const char *count = std::getenv("OMPI_COMM_WORLD_SIZE");
  return count && std::string_view(count) != "1";
}

template <typename Function>
Function *findMpiFunction(const char *name) {
  try {
    return reinterpret_cast<Function *>(findPluginSymbol("llmc-mpi", name));
  } catch (const std::runtime_error &error) {
    failCommand("under mpirun, llmc needs libllmc-mpi and Open MPI, and they "
                "cannot be loaded ({}); install Open MPI, and if llmc was "
                "built without it, build it again",
                error.what());
  }
}

void checkMpi(const char *failure) {
  if (failure)
    throw std::runtime_error(failure);
}

void follow(const LoadOptions &options) {
  try {
    Artifact artifact(options.file);
    llmc_session_options own = toSessionOptions(options);
    check(llmc_session_follow(artifact.get(), &own, nullptr, &transport));
  } catch (const std::runtime_error &error) {
    failCommand("rank {}: {}", transport.rank, error.what());
  }
}

} // namespace

void runOnRanks(const LoadOptions &options,
                const std::function<void()> &command) {
  if (!hasOtherRanks())
    return command();
  checkMpi(findMpiFunction<decltype(llmc_mpi_start)>("llmc_mpi_start")(
      options.rankTimeout, &transport));
  if (transport.rank == 0)
    command();
  else
    follow(options);
  flushOutput();
  checkMpi(findMpiFunction<decltype(llmc_mpi_finish)>("llmc_mpi_finish")());
}

const llmc_transport *findTransport() {
  return transport.rank_count ? &transport : nullptr;
}

} // namespace llmc::tools
