#ifndef STAGESCOPE_MPI_TEAM_H
#define STAGESCOPE_MPI_TEAM_H

#include <stdint.h> /* NOLINT(modernize-deprecated-headers) */

struct MpiModule {
  const char* rank_variable; /* Which its launcher sets. */
  /* Returns 0, and leaves again, unless all the members name the same work. */
  int (*join)(uint64_t work, int* member, int* size);
  /* Member 0 gets the bytes of all, which it must free. Their total must fit an int. */
  char* (*gather_and_leave)(const char* own, int own_size, int* total);
};

#endif
