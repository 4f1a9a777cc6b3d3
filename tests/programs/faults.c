/* Records until something happens to it: faults HOW STEPS. The file `completed` counts the calls
 * that have ended, in a way that outlives the process. */
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier) */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stagescope/stagescope.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kMostCells = 20000, kThreads = 32 };

static long steps;
static stagescope_call team;

/* Sizes vary, so that a kill may fall between the chunks of a field. */
static void Step(stagescope_call parent, long step, int crashes) {
  const long cells = step % 8 == 7 ? kMostCells : 10;
  double* u = malloc(sizeof(double) * (size_t)cells);
  for (long i = 0; i < cells; ++i) u[i] = (double)(step + i);
  stagescope_call call = STAGESCOPE_BEGIN_UNDER(parent, "step", STAGESCOPE_META("step", step));
  STAGESCOPE_INOUT(call, u, cells);
  if (crashes) (void)raise(SIGSEGV);
  for (long i = 0; i < cells; ++i) u[i] *= 2;
  stagescope_end(call);
  free(u);
}

static int Alone(int crashes) {
  const int file = open("completed", O_RDWR | O_CREAT, 0600);
  if (ftruncate(file, sizeof(int64_t)) != 0) return 1;
  volatile int64_t* completed = mmap(NULL, sizeof(int64_t), PROT_WRITE, MAP_SHARED, file, 0);
  for (long step = 0; step < steps; ++step) {
    Step(0, step, crashes && step == steps - 1);
    *completed = step + 1;
  }
  return 0;
}

static void Count(const stagescope_times* times, void* count) { *(uint64_t*)count += times->calls; }

static void* Work(void* number) {
  for (long step = 0; step < steps; ++step) Step(team, (*(long*)number * steps) + step, 0);
  uint64_t calls = 0;
  stagescope_read_times(Count, &calls, 0);
  return NULL;
}

/* With `forks`, children are born while the threads are inside the recorder. */
static int OnThreads(int forks) {
  uint64_t observed = 0;
  const uint64_t observer = stagescope_observe(Count, &observed);
  team = STAGESCOPE_BEGIN("team");
  pthread_t threads[kThreads];
  long numbers[kThreads];
  int failed = 0;
  for (int i = 0; i < kThreads; ++i) {
    numbers[i] = i;
    pthread_create(&threads[i], NULL, Work, &numbers[i]);
    if (forks && fork() == 0) {
      Step(0, (kThreads * steps) + i, 0);
      _exit(0);
    }
  }
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  for (int status = 0; wait(&status) > 0;) failed |= status;
  stagescope_unobserve(observer);
  stagescope_end(team);
  return failed != 0 || observed != (uint64_t)(kThreads * steps);
}

int main(int argc, char** argv) {
  if (argc != 3) return 1;
  steps = strtol(argv[2], NULL, 10);
  if (strcmp(argv[1], "threads") == 0) return OnThreads(0);
  if (strcmp(argv[1], "forks") == 0) return OnThreads(1);
  return Alone(strcmp(argv[1], "segfault") == 0);
}
