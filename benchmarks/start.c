/* A program that does nothing, built with and without the recorder to time its start-up. */
#ifdef WITH_RECORDER
#include <stagescope/stagescope.h>
#endif

int main(void) {
#ifdef WITH_RECORDER
  stagescope_end(STAGESCOPE_BEGIN("nothing"));
#endif
  return 0;
}
