#ifndef STAGESCOPE_FORTRAN_DESCRIPTOR_H
#define STAGESCOPE_FORTRAN_DESCRIPTOR_H

#include <stdint.h>

enum { kFortranMostAxes = 16, kFortranText = -1 };

/* A Fortran argument, in a form that is the same for every compiler. */
struct FortranArray {
  void* data;
  int64_t cell_bytes;
  int32_t type; /* A stagescope_type, kFortranText, or 0 for any other. */
  int32_t dimensions;
  int64_t shape[kFortranMostAxes];
  int64_t strides[kFortranMostAxes]; /* In bytes. */
};

#endif
