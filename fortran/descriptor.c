/* Reads a Fortran descriptor. Compile it with the ISO_Fortran_binding.h of the Fortran compiler. */
#include "descriptor.h"

#include <ISO_Fortran_binding.h>
#include <stagescope/stagescope.h>

static int32_t BySize(size_t size, size_t smallest, int32_t first, int32_t last) {
  for (int32_t type = first; type <= last; ++type, smallest *= 2) {
    if (size == smallest) return type;
  }
  return 0;
}

/* The codes of some types are equal, and which depends on the compiler: no switch can list them. */
static int32_t TypeOf(CFI_type_t type, size_t size) {
  if (type == CFI_type_float || type == CFI_type_double) {
    return BySize(size, 4, STAGESCOPE_FLOAT32, STAGESCOPE_FLOAT64);
  }
  if (type == CFI_type_float_Complex || type == CFI_type_double_Complex) {
    return BySize(size, 8, STAGESCOPE_COMPLEX64, STAGESCOPE_COMPLEX128);
  }
  /* A logical of any size is known by its lowest byte. */
#ifdef CFI_type_Logical
  if ((type & CFI_type_mask) == CFI_type_Logical) return STAGESCOPE_BOOL;
#endif
  if (type == CFI_type_Bool) return STAGESCOPE_BOOL;
  const CFI_type_t integers[] = {CFI_type_int8_t,  CFI_type_int16_t,     CFI_type_int32_t,
                                 CFI_type_int64_t, CFI_type_signed_char, CFI_type_short,
                                 CFI_type_int,     CFI_type_long};
  for (size_t i = 0; i < sizeof integers / sizeof integers[0]; ++i) {
    if (type == integers[i]) return BySize(size, 1, STAGESCOPE_INT8, STAGESCOPE_INT64);
  }
  /* flang has no code for a wide logical, and uses these, which none of its integers has. */
  if (type == CFI_type_int_least16_t || type == CFI_type_int_least32_t ||
      type == CFI_type_int_least64_t) {
    return STAGESCOPE_BOOL;
  }
  return 0;
}

void stagescope_describe_(const CFI_cdesc_t* given, struct FortranArray* array) {
  array->data = given->base_addr;
  array->cell_bytes = (int64_t)given->elem_len;
  array->type = TypeOf(given->type, given->elem_len);
  array->dimensions = (unsigned char)given->rank;
  for (int axis = 0; axis < array->dimensions && axis < kFortranMostAxes; ++axis) {
    array->shape[axis] = given->dim[axis].extent;
    array->strides[axis] = given->dim[axis].sm;
    /* gfortran leaves the extent of an empty section negative. -1 is also an assumed size's. */
    if (array->shape[axis] < 0 && (array->shape[axis] != -1 || axis + 1 < array->dimensions)) {
      array->shape[axis] = 0;
    }
  }
}
