/* Uses the C interface in the way that its first argument names. */
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier): for fork. */
#include <complex.h>
#include <errno.h>
#include <fenv.h>
#include <stagescope/stagescope.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void Steps(void) {
  double u[6] = {0, 1, 2, 3, 4, 5};
  const float complex z[1] = {1 + (2 * I)};
  int count = 0;
  for (int step = 0; step < 3; ++step) {
    stagescope_call outer =
        STAGESCOPE_BEGIN("step", STAGESCOPE_META("step", step), STAGESCOPE_META("dt", 0.5),
                         STAGESCOPE_META("scheme", "rk3"));
    stagescope_call call = STAGESCOPE_BEGIN("double");
    STAGESCOPE_INPUT(call, z, 1);
    STAGESCOPE_INOUT(call, u, 2, 3);
    STAGESCOPE_OUTPUT(call, &count);
    stagescope_field transposed = STAGESCOPE_FIELD(u, 3, 2);
    transposed.name = "transposed";
    transposed.flags = STAGESCOPE_COLUMN_MAJOR;
    stagescope_capture(call, STAGESCOPE_AS_OUTPUT, &transposed);
    for (int i = 0; i < 6; ++i) u[i] *= 2;
    ++count;
    printf("step %d\n", step);
    stagescope_end(call);
    stagescope_end(outer);
  }
}

static void Misuse(const char* how) {
  double theta[2] = {1, 2};
  const double* missing = NULL;
  stagescope_call call = STAGESCOPE_BEGIN("stage");
  STAGESCOPE_INPUT(call, theta, 2);
  if (strcmp(how, "null") == 0) STAGESCOPE_OUTPUT(call, missing, 2);
  if (strcmp(how, "negative") == 0) STAGESCOPE_OUTPUT(call, theta, 2, -3);
  if (strcmp(how, "no-extents") == 0) STAGESCOPE_OUTPUT(call, theta);
  if (strcmp(how, "huge") == 0) STAGESCOPE_OUTPUT(call, theta, INT64_MAX, INT64_MAX);
  if (strcmp(how, "no-field") == 0) stagescope_capture(call, STAGESCOPE_AS_INPUT, NULL);
  stagescope_field flagged = STAGESCOPE_FIELD(theta, 2);
  flagged.flags = 64;
  if (strcmp(how, "flag") == 0) stagescope_capture(call, STAGESCOPE_AS_OUTPUT, &flagged);
  if (strcmp(how, "no-name") == 0) stagescope_end(STAGESCOPE_BEGIN(NULL));
  if (strcmp(how, "unknown") == 0) stagescope_end(12345);
  for (int i = 0; strcmp(how, "deep") == 0 && i < 300; ++i) (void)STAGESCOPE_BEGIN("deeper");
  if (strcmp(how, "open") == 0) {
    STAGESCOPE_OUTPUT(call, theta, 2);
    return;
  }
  stagescope_end(call);
  if (strcmp(how, "twice") == 0) stagescope_end(call);
  if (strcmp(how, "late") == 0) STAGESCOPE_INPUT(call, theta, 2);
}

static int LeavesNoMark(void) {
  const uint64_t signalling_nan_and_huge[4] = {0x7FF0000000000001, 0x7FE0000000000000,
                                               0x7FE0000000000000, 1};
  double values[64] = {0};
  memcpy(values, signalling_nan_and_huge, sizeof signalling_nan_and_huge);
  if (fesetround(FE_UPWARD) != 0 || feclearexcept(FE_ALL_EXCEPT) != 0) return 1;
  errno = EDOM;
  stagescope_call call = STAGESCOPE_BEGIN("stage");
  STAGESCOPE_INOUT(call, values, 64);
  stagescope_end(call);
  return errno != EDOM || fetestexcept(FE_ALL_EXCEPT) != 0 || fegetround() != FE_UPWARD;
}

static void Forks(void) {
  stagescope_call outer = STAGESCOPE_BEGIN("main");
  for (int worker = 0; worker < 2; ++worker) {
    if (fork() != 0) continue;
    stagescope_call call = STAGESCOPE_BEGIN("work");
    STAGESCOPE_OUTPUT(call, &worker);
    stagescope_end(call);
    stagescope_end(outer);
    _exit(0);
  }
  while (wait(NULL) > 0) {
  }
  stagescope_end(outer);
}

int main(int argc, char** argv) {
  if (argc < 2) return 1;
  if (strcmp(argv[1], "guest") == 0) return LeavesNoMark();
  if (strcmp(argv[1], "start") == 0) {
    if (stagescope_start("own.trace", (const char*[]){"level=summary", NULL}) != NULL) return 1;
    Steps();
    return stagescope_finish() != NULL;
  }
  if (strcmp(argv[1], "steps") == 0) {
    Steps();
  } else if (strcmp(argv[1], "fork") == 0) {
    Forks();
  } else {
    Misuse(argv[1]);
  }
  return 0;
}
