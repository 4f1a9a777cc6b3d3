/* Preloaded, it gives a process the host name HOST and a wall clock that is SKEW seconds ahead. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int gethostname(char* name, size_t size) { return snprintf(name, size, "%s", getenv("HOST")) < 0; }

int clock_gettime(clockid_t clock, struct timespec* now) {
  const int status = (int)syscall(SYS_clock_gettime, clock, now);
  if (clock == CLOCK_REALTIME) now->tv_sec += strtol(getenv("SKEW"), NULL, 10);
  return status;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
