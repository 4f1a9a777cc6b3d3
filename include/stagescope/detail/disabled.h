/* The functions of stagescope.h under STAGESCOPE_DISABLE: they do nothing, and need no library. */
#ifndef STAGESCOPE_DETAIL_DISABLED_H
#define STAGESCOPE_DETAIL_DISABLED_H

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

static inline int stagescope_is_recording(void) { return 0; }
static inline stagescope_call stagescope_begin(const stagescope_stage* stage) { return 0; }
static inline void stagescope_capture(stagescope_call call, int32_t role,
                                      const stagescope_field* field) {}
static inline void stagescope_end(stagescope_call call) {}
static inline void stagescope_fail(stagescope_call call) {}
static inline const char* stagescope_finish(void) {
  return "nothing is recorded, since this file was compiled with STAGESCOPE_DISABLE";
}
static inline const char* stagescope_start(const char* trace, const char* const* options) {
  return stagescope_finish();
}
static inline void stagescope_declare(stagescope_call call, int32_t kind, uint64_t bytes,
                                      uint64_t operations) {}
static inline void stagescope_add_time(const stagescope_stage* stage, double seconds, int32_t kind,
                                       uint64_t bytes, uint64_t operations) {}
static inline void stagescope_on_stream(stagescope_call call, stagescope_stream stream) {}
static inline void stagescope_set_state(stagescope_call call, const char* name, const char* text) {}
static inline void stagescope_print_state(void) {}
static inline void stagescope_set_profiling(const char* stages) {}
static inline void stagescope_read_times(stagescope_times_callback callback, void* user,
                                         int reset) {}
static inline uint64_t stagescope_observe(stagescope_times_callback callback, void* user) {
  return 0;
}
static inline void stagescope_unobserve(uint64_t observer) {}
static inline void stagescope_misuse_(stagescope_call call, const char* field, const char* fault) {}

#pragma GCC diagnostic pop

#endif /* STAGESCOPE_DETAIL_DISABLED_H */
