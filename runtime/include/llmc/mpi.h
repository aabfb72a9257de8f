// The C API of libllmc-mpi: a transport between the processes of an `mpirun`.
//
// It is for a program that makes no other use of MPI. Both functions return
// NULL, or else why they failed. Call each once, from one thread.

#ifndef LLMC_MPI_H
#define LLMC_MPI_H

#include "llmc/ranks.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(readability-identifier-naming): C's customs apply here.

/// Starts MPI. A rank that gives no sign of life for `timeout_seconds` counts
/// as lost; one that is only busy still gives them.
LLMC_API const char *llmc_mpi_start(uint32_t timeout_seconds,
                                    llmc_transport *transport);

/// Waits for all ranks to call it, and ends MPI. A rank that has failed should
/// exit with an error instead, and `mpirun` then ends the others.
LLMC_API const char *llmc_mpi_finish(void);

// NOLINTEND(readability-identifier-naming)

#ifdef __cplusplus
}
#endif

#endif // LLMC_MPI_H
