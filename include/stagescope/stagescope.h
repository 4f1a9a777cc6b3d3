/* The C interface of the Stagescope recorder.
 *
 *   stagescope_call call = STAGESCOPE_BEGIN("flux", STAGESCOPE_META("step", step));
 *   STAGESCOPE_INPUT(call, u, nx, ny);
 *   STAGESCOPE_OUTPUT(call, flx, nx, ny);
 *   compute_flux(u, flx);
 *   stagescope_end(call);
 *
 * Conventions:
 * - Every function may be called from any thread, and in a forked child.
 * - No function aborts, or changes errno or the floating-point state.
 * - Strings and lists are copied before a function returns. Only the array of a
 * STAGESCOPE_AS_OUTPUT output must stay where it is until its call ends.
 * - A struct that starts with its own size may get more members in later releases; zero those that
 *   you do not use. The other structs never change.
 * - A mistake in a mark is printed once and kept in the trace, where it prevents a pass.
 * - The macros need C11.
 * - With STAGESCOPE_DISABLE defined, every function is an empty inline one, and needs no library.
 */
#ifndef STAGESCOPE_STAGESCOPE_H
#define STAGESCOPE_STAGESCOPE_H

#include <stddef.h>
#include <stdint.h>

#define STAGESCOPE_EXPORT_ __attribute__((visibility("default")))
#ifdef STAGESCOPE_DISABLE
#define STAGESCOPE_API_ static inline
/* A program may have files of both kinds, so their inline C++ must not share its symbols. */
#define STAGESCOPE_VARIANT_ __attribute__((abi_tag("disabled")))
#else
#define STAGESCOPE_API_ STAGESCOPE_EXPORT_
#define STAGESCOPE_VARIANT_
#endif
#if __has_attribute(noplt) && !defined(__CUDACC__) && !defined(STAGESCOPE_DISABLE)
#define STAGESCOPE_HOT_ __attribute__((noplt))
#else
#define STAGESCOPE_HOT_
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* An open call. It is 0 while recording is off, and every function accepts 0. */
typedef uint64_t stagescope_call;

enum stagescope_type {
  STAGESCOPE_BOOL = 1,
  STAGESCOPE_INT8,
  STAGESCOPE_INT16,
  STAGESCOPE_INT32,
  STAGESCOPE_INT64,
  STAGESCOPE_UINT8,
  STAGESCOPE_UINT16,
  STAGESCOPE_UINT32,
  STAGESCOPE_UINT64,
  STAGESCOPE_FLOAT16,
  STAGESCOPE_BFLOAT16,
  STAGESCOPE_FLOAT32,
  STAGESCOPE_FLOAT64,
  STAGESCOPE_COMPLEX64,
  STAGESCOPE_COMPLEX128,
  STAGESCOPE_FLOAT8_E4M3, /* Without Inf, as in CUDA, and as float8_e4m3fn in Python. */
  STAGESCOPE_FLOAT8_E5M2
};

enum stagescope_meta_kind {
  STAGESCOPE_META_BOOL = 0,
  STAGESCOPE_META_INTEGER,
  STAGESCOPE_META_REAL,
  STAGESCOPE_META_TEXT
};

typedef struct stagescope_meta {
  const char* key;
  int32_t kind;    /* A stagescope_meta_kind, which says which member below is read. */
  int64_t integer; /* Also a bool. */
  double real;
  const char* text;
} stagescope_meta;

enum stagescope_stage_flags {
  STAGESCOPE_DETACHED = 1 /* For overlapping work: it nests only where `parent` says so. */
};

typedef struct stagescope_stage {
  size_t struct_size;
  const char* name;
  const stagescope_meta* meta;
  size_t meta_count;
  const char* file;
  const char* function;
  int64_t line;
  stagescope_call parent; /* 0 for the innermost open call of this thread. */
  uint64_t flags;         /* Any of stagescope_stage_flags. */
} stagescope_stage;

enum stagescope_api { STAGESCOPE_NO_API = 0, STAGESCOPE_CUDA_API, STAGESCOPE_OPENCL_API };

/* A cudaStream_t, where 0 is the legacy default stream; or a cl_command_queue. */
typedef struct stagescope_stream {
  int32_t api; /* A stagescope_api. */
  void* handle;
} stagescope_stream;

enum stagescope_field_flags {
  STAGESCOPE_COLUMN_MAJOR = 1, /* Without strides, the first index is the fastest. */
  STAGESCOPE_READ_ONLY = 2,    /* Not to be isolated or jittered. */
  STAGESCOPE_FROM_FLOAT16 = 4, /* It was computed in that type, and is judged in it. */
  STAGESCOPE_FROM_BFLOAT16 = 8
};

/* An axis that holds one block of cells at a time, where the last block may be padded. */
typedef struct stagescope_blocks {
  int32_t axis;
  int32_t block_axis; /* The axis that counts the blocks, or -1 if the array is one block. */
  int64_t length;     /* The cells along `axis`, in all blocks together, that are not padding. */
} stagescope_blocks;

/* Each list is null or has one entry for each dimension. */
typedef struct stagescope_field {
  size_t struct_size;
  const char* name;
  const void* data; /* The cell whose indices are all 0, on the host or a CUDA device. */
  int32_t type;     /* A stagescope_type. */
  int32_t dimensions;
  const int64_t* shape;
  const int64_t* byte_strides; /* May be negative or zero. Null for a dense array. */
  const char* const* axes;
  const int64_t* lower_bounds;
  const int64_t* halo;      /* Two entries for each dimension: the lower and the upper width. */
  const void* fill;         /* One value of the field's type. */
  uint64_t flags;           /* Any of stagescope_field_flags. */
  void* buffer;             /* A cl_mem, in place of `data`, */
  uint64_t byte_offset;     /* and the bytes in it before that cell. */
  stagescope_stream stream; /* The array's producer, if it may not be the stream of the call. */
  /* The array that ranks or blocks share, and the index in it of the first cell that is not halo.
   * Neither has an entry for a block axis. */
  const int64_t* global_shape;
  const int64_t* global_start;
  const stagescope_blocks* blocked;
} stagescope_field;

enum stagescope_role {
  STAGESCOPE_AS_INPUT = 1,     /* An input, captured now. */
  STAGESCOPE_AS_OUTPUT = 2,    /* An output, captured by stagescope_end. */
  STAGESCOPE_AS_INOUT = 3,     /* Both of those. */
  STAGESCOPE_AS_OUTPUT_NOW = 4 /* An output, captured now. */
};

/* Opens a call. */
STAGESCOPE_API_ STAGESCOPE_HOT_ stagescope_call stagescope_begin(const stagescope_stage* stage);
/* Adds a field to an open call, in a stagescope_role. */
STAGESCOPE_API_ void stagescope_capture(stagescope_call call, int32_t role,
                                        const stagescope_field* field);
/* Captures the outputs that are waiting, and ends the call. */
STAGESCOPE_API_ STAGESCOPE_HOT_ void stagescope_end(stagescope_call call);
/* Ends the call as failed, without reading its outputs. */
STAGESCOPE_API_ void stagescope_fail(stagescope_call call);

/* Records into `trace` until stagescope_finish, without `stagescope run`. `options` is null or a
 * null-terminated list such as {"level=summary", "overwrite=1", NULL}, with the names of the flags
 * of `run`. Both return null, or a message that is valid until this thread's next call of either.
 */
STAGESCOPE_API_ const char* stagescope_start(const char* trace, const char* const* options);
STAGESCOPE_API_ const char* stagescope_finish(void);

enum stagescope_kind {
  STAGESCOPE_NO_KIND = 0,
  STAGESCOPE_COMPUTE,
  STAGESCOPE_UPLOAD,
  STAGESCOPE_DOWNLOAD,
  STAGESCOPE_EXCHANGE,
  STAGESCOPE_WAIT,
  STAGESCOPE_IO
};

/* Gives an open call a stagescope_kind, and adds to the bytes and operations that it handles. */
STAGESCOPE_API_ void stagescope_declare(stagescope_call call, int32_t kind, uint64_t bytes,
                                        uint64_t operations);
/* Adds a call whose time was measured elsewhere. It comes out of its parent's exclusive time. */
STAGESCOPE_API_ void stagescope_add_time(const stagescope_stage* stage, double seconds,
                                         int32_t kind, uint64_t bytes, uint64_t operations);

/* Puts an open call on a stream, which must outlive it. From here on the device times the call, and
 * its fields are read when the stream has reached them. */
STAGESCOPE_API_ void stagescope_on_stream(stagescope_call call, stagescope_stream stream);
/* Keeps a named value with an open call, for reports of failures and for `show`. */
STAGESCOPE_API_ void stagescope_set_state(stagescope_call call, const char* name, const char* text);
/* Prints this thread's open stages with their state, and the last launches, on standard error. */
STAGESCOPE_API_ void stagescope_print_state(void);

/* The calls of one path that have ended. The four times of a single call are inclusive. */
typedef struct stagescope_times {
  size_t struct_size;
  const char* stage; /* Valid until the program ends. */
  int32_t kind;
  uint64_t calls;
  double inclusive_s;
  double exclusive_s;
  double min_s;
  double max_s;
  double first_s;
  double latest_s;
  uint64_t bytes;
  uint64_t operations;
} stagescope_times;

/* It may call any function here, and must return. */
typedef void (*stagescope_times_callback)(const stagescope_times* times, void* user);

/* From now on times the stages that match, with or without a trace: "*", "solver,!io", or null for
 * none. A trace at level `time` follows it too. */
STAGESCOPE_API_ void stagescope_set_profiling(const char* stages);
/* Passes each stage that has been timed to `callback`. With `reset` they start again from zero. */
STAGESCOPE_API_ void stagescope_read_times(stagescope_times_callback callback, void* user,
                                           int reset);
/* Passes each call to `callback` as it ends: on that call's thread, and one at a time. Unless
 * stagescope_set_profiling has chosen, all stages are timed while there is an observer. */
STAGESCOPE_API_ uint64_t stagescope_observe(stagescope_times_callback callback, void* user);
STAGESCOPE_API_ void stagescope_unobserve(uint64_t observer);

/* Names that end in an underscore serve the headers and the bindings; do not use them. */
STAGESCOPE_API_ void stagescope_misuse_(stagescope_call call, const char* field, const char* fault);
STAGESCOPE_EXPORT_ extern int stagescope_recording_;
STAGESCOPE_EXPORT_ void stagescope_drop_outputs_(stagescope_call call);
STAGESCOPE_EXPORT_ void stagescope_on_stream_of_(stagescope_call call, stagescope_stream stream,
                                                 int device);
STAGESCOPE_EXPORT_ void stagescope_remark_(stagescope_call call, const char* text);
STAGESCOPE_EXPORT_ void stagescope_listen_(const void* hook);
STAGESCOPE_EXPORT_ void stagescope_before_stop_(void (*flush)(void));
STAGESCOPE_EXPORT_ void stagescope_inject_clock_(uint64_t (*nanoseconds)(void));

#ifdef STAGESCOPE_DISABLE
#include <stagescope/detail/disabled.h>
#else
/* Whether marks do anything now: for work that is needed only to record something. */
static inline int stagescope_is_recording(void) {
  return __atomic_load_n(&stagescope_recording_, __ATOMIC_RELAXED);
}
#endif

#ifdef __cplusplus
}
#else

/* STAGESCOPE_BEGIN(name, meta...) opens a call here; _UNDER names the parent, for worker threads.
 */
#define STAGESCOPE_BEGIN(...) STAGESCOPE_BEGIN_(0, __VA_ARGS__, {.key = NULL})
#define STAGESCOPE_BEGIN_UNDER(parent, ...) STAGESCOPE_BEGIN_(parent, __VA_ARGS__, {.key = NULL})

/* clang-format off */
#define STAGESCOPE_META(key, value)                                                        \
  _Generic((value), _Bool: stagescope_bool_, float: stagescope_real_, double: stagescope_real_, \
           char*: stagescope_text_, const char*: stagescope_text_,                         \
           default: stagescope_integer_)(key, value)
/* clang-format on */

/* STAGESCOPE_INPUT(call, pointer, extents...) names the field after the pointer. */
#define STAGESCOPE_INPUT(call, ...) STAGESCOPE_MARK_(call, STAGESCOPE_AS_INPUT, __VA_ARGS__, 0)
#define STAGESCOPE_OUTPUT(call, ...) STAGESCOPE_MARK_(call, STAGESCOPE_AS_OUTPUT, __VA_ARGS__, 0)
#define STAGESCOPE_INOUT(call, ...) STAGESCOPE_MARK_(call, STAGESCOPE_AS_INOUT, __VA_ARGS__, 0)
#define STAGESCOPE_OUTPUT_NOW(call, ...) \
  STAGESCOPE_MARK_(call, STAGESCOPE_AS_OUTPUT_NOW, __VA_ARGS__, 0)

/* STAGESCOPE_FIELD(pointer, extents...) is a stagescope_field, to which options can be added. */
#define STAGESCOPE_FIELD(...) STAGESCOPE_FIELD_(__VA_ARGS__, 0)

#define STAGESCOPE_BEGIN_(parent, name, ...)                                                     \
  (stagescope_is_recording()                                                                     \
       ? stagescope_begin(&(stagescope_stage){                                                   \
             sizeof(stagescope_stage), (name), (stagescope_meta[]){__VA_ARGS__},                 \
             (sizeof((stagescope_meta[]){__VA_ARGS__}) / sizeof(stagescope_meta)) - 1, __FILE__, \
             __func__, __LINE__, (parent), 0})                                                   \
       : (stagescope_call)0)

#define STAGESCOPE_MARK_(call, role, ...) \
  ((call) ? stagescope_capture((call), (role), &STAGESCOPE_FIELD_(__VA_ARGS__)) : (void)0)

#define STAGESCOPE_COUNT_(...) (int32_t)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

/* A pointer with no extents gets -1 dimensions, and is refused, unless it is written as &x. */
#define STAGESCOPE_FIELD_(pointer, ...)                                                        \
  (stagescope_field) {                                                                         \
    .struct_size = sizeof(stagescope_field), .name = &(#pointer)[(#pointer)[0] == '&'],        \
    .data = (pointer), .type = STAGESCOPE_TYPE_OF_(*(pointer)),                                \
    .dimensions = STAGESCOPE_COUNT_(__VA_ARGS__) -                                             \
                  (STAGESCOPE_COUNT_(__VA_ARGS__) == 1 && (#pointer)[0] != '&' ? 2 : 1),       \
    .shape = (int64_t[]){__VA_ARGS__},                                                         \
    .flags = _Generic(1 ? (pointer) : (void*)1, const void*: STAGESCOPE_READ_ONLY, default: 0) \
  }

/* clang-format off */
#define STAGESCOPE_TYPE_OF_(cell)                                                              \
  _Generic((cell), _Bool: STAGESCOPE_BOOL, signed char: STAGESCOPE_INT8, char: STAGESCOPE_INT8, \
           short: STAGESCOPE_INT16, int: STAGESCOPE_INT32, long: STAGESCOPE_INT64,             \
           long long: STAGESCOPE_INT64, unsigned char: STAGESCOPE_UINT8,                       \
           unsigned short: STAGESCOPE_UINT16, unsigned: STAGESCOPE_UINT32,                     \
           unsigned long: STAGESCOPE_UINT64, unsigned long long: STAGESCOPE_UINT64,            \
           float: STAGESCOPE_FLOAT32, double: STAGESCOPE_FLOAT64,                              \
           float _Complex: STAGESCOPE_COMPLEX64, double _Complex: STAGESCOPE_COMPLEX128)
/* clang-format on */

static inline stagescope_meta stagescope_bool_(const char* key, _Bool value) {
  return (stagescope_meta){.key = key, .kind = STAGESCOPE_META_BOOL, .integer = value};
}
static inline stagescope_meta stagescope_integer_(const char* key, int64_t value) {
  return (stagescope_meta){.key = key, .kind = STAGESCOPE_META_INTEGER, .integer = value};
}
static inline stagescope_meta stagescope_real_(const char* key, double value) {
  return (stagescope_meta){.key = key, .kind = STAGESCOPE_META_REAL, .real = value};
}
static inline stagescope_meta stagescope_text_(const char* key, const char* value) {
  return (stagescope_meta){.key = key, .kind = STAGESCOPE_META_TEXT, .text = value};
}

#endif /* __cplusplus */
#endif /* STAGESCOPE_STAGESCOPE_H */
