/* A stage in C. The tests find lines by their comments. */
#include <stagescope/stagescope.h>

int main(void) {
  for (int step = 0; step < 3; ++step) {
    const stagescope_call call = STAGESCOPE_BEGIN("solve"); /* entry */
    STAGESCOPE_INPUT(call, &step);                          /* after the entry */
    stagescope_end(call);
  }
  return 0;
}
