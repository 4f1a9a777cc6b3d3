// What is compiled into programs, on 64-bit platforms. A struct with a size may grow at its end.
#include <cstddef>
#include <stagescope/checks.hpp>

#define AT(type, member, offset) static_assert(offsetof(stagescope_##type, member) == (offset))

static_assert(sizeof(stagescope_meta) == 40 && sizeof(stagescope_stream) == 16 &&
              sizeof(stagescope_blocks) == 16 && sizeof(stagescope_value_) == 24 &&
              sizeof(stagescope_place_) == 32 && sizeof(stagescope_outcome_) == 16);
AT(meta, kind, 8);
AT(meta, text, 32);
AT(stage, meta_count, 24);
AT(stage, line, 48);
AT(stage, flags, 64);
AT(field, type, 24);
AT(field, shape, 32);
AT(field, halo, 64);
AT(field, flags, 80);
AT(field, stream, 104);
AT(field, blocked, 136);
AT(times, calls, 24);
AT(times, first_s, 64);
AT(times, operations, 88);
AT(launch_, grid, 72);
AT(launch_, arguments, 136);
AT(launch_, is_checked, 192);
AT(launch_, fault, 200);

static_assert(STAGESCOPE_BOOL == 1 && STAGESCOPE_UINT8 == 6 && STAGESCOPE_COMPLEX128 == 15);
static_assert(STAGESCOPE_META_INTEGER == 1 && STAGESCOPE_META_TEXT == 3);
static_assert(STAGESCOPE_AS_INPUT == 1 && STAGESCOPE_AS_OUTPUT == 2 && STAGESCOPE_AS_INOUT == 3 &&
              STAGESCOPE_AS_OUTPUT_NOW == 4);
static_assert(STAGESCOPE_COLUMN_MAJOR == 1 && STAGESCOPE_READ_ONLY == 2 &&
              STAGESCOPE_DETACHED == 1);
static_assert(STAGESCOPE_CUDA_API == 1 && STAGESCOPE_OPENCL_API == 2);
static_assert(STAGESCOPE_COMPUTE == 1 && STAGESCOPE_IO == 6 && STAGESCOPE_VALUE_LOCAL_MEMORY_ == 7);

int main() {}
