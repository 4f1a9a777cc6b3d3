#include <stagescope/stagescope.h>

/* A module that declared the recorder's variable would define it a second time. */
int stagescope_is_recording_(void) { return stagescope_is_recording(); }
