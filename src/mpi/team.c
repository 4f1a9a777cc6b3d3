/* The little of MPI that `diff` needs, in a library of its own so that the command has none. */
#include "team.h"

#include <mpi.h>
#include <stdlib.h>

static int Join(uint64_t work, int* member, int* size) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, member);
  MPI_Comm_size(MPI_COMM_WORLD, size);
  uint64_t bounds[] = {work, ~work};
  MPI_Allreduce(MPI_IN_PLACE, bounds, 2, MPI_UINT64_T, MPI_MAX, MPI_COMM_WORLD);
  if (bounds[0] == ~bounds[1]) return 1;
  MPI_Finalize();
  return 0;
}

static char* GatherAndLeave(const char* own, int own_size, int* total) {
  int members = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &members);
  int* sizes = calloc(2 * (size_t)members, sizeof(int));
  if (sizes == NULL) MPI_Abort(MPI_COMM_WORLD, 2);
  int* starts = sizes + members;
  MPI_Gather(&own_size, 1, MPI_INT, sizes, 1, MPI_INT, 0, MPI_COMM_WORLD);
  *total = 0;
  for (int member = 0; member < members; ++member) {
    starts[member] = *total;
    *total += sizes[member];
  }
  char* all = malloc((size_t)*total + 1);
  if (all == NULL) MPI_Abort(MPI_COMM_WORLD, 2);
  MPI_Gatherv(own, own_size, MPI_BYTE, all, sizes, starts, MPI_BYTE, 0, MPI_COMM_WORLD);
  free(sizes);
  MPI_Finalize();
  return all;
}

#ifdef OPEN_MPI
#define RANK_VARIABLE "OMPI_COMM_WORLD_RANK"
#else
#define RANK_VARIABLE "PMI_RANK"
#endif

__attribute__((visibility("default")))
const struct MpiModule stagescope_mpi_module_ = {RANK_VARIABLE, Join, GatherAndLeave};
