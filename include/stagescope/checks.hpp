// Assertions and located printing, and what follows a failure of these or of a device.
//
//   STAGESCOPE_ASSERT(n % block == 0, n, block);
//   STAGESCOPE_PRINT("after the halo exchange", step, residual);
//
// Unlike marks, these work whether or not the run is recorded, and STAGESCOPE_DISABLE leaves them
// in. They are for host code.
#ifndef STAGESCOPE_CHECKS_HPP
#define STAGESCOPE_CHECKS_HPP

#include <array>
#include <stagescope/stagescope.hpp>
#include <stdexcept>

// Programs are compiled against these, so they are as fixed as stagescope.h. Only a launch may
// grow, at its end, and the recorder must then check its size.
extern "C" {

struct stagescope_place_ {
  const char* text;  // The arguments of the macro.
  const char* file;
  const char* function;
  int64_t line;
};

struct stagescope_launch_ {
  size_t struct_size;
  stagescope_place_ place;
  stagescope_stream stream;
  const char* (*name_of_status)(int);  // Null for OpenCL.
  const char* kernel;                  // Null if only `place` tells its name.
  uint64_t grid[3];                    // For OpenCL, the global size.
  uint64_t block[3];
  uint64_t dimensions;
  uint64_t shared_bytes;
  const stagescope_value_* arguments;
  uint64_t argument_count;
  uint64_t bad_argument;  // From 1, if OpenCL has refused one.
  // What this kernel needs and allows, or 0. They are asked for only if they may be printed.
  uint64_t registers;
  uint64_t max_threads;
  uint64_t static_shared_bytes;
  uint64_t max_dynamic_shared_bytes;
  uint64_t is_checked;  // Set by the recorder, which will wait for it.
  const char* fault;    // Why it was refused, if the wrapper can tell.
};

struct stagescope_outcome_ {
  int32_t failed;
  const char* to_throw;  // Valid until this thread's next failure.
};

STAGESCOPE_EXPORT_ void stagescope_set_on_failure_(int32_t action);
STAGESCOPE_EXPORT_ void stagescope_print_(const stagescope_place_* place,
                                          const stagescope_value_* values, size_t count);
STAGESCOPE_EXPORT_ stagescope_outcome_ stagescope_assertion_failed_(const stagescope_place_* place,
                                                                    const stagescope_value_* values,
                                                                    size_t count);
// `type` is null for the statuses of the API itself, and `name` is null if the caller knows none.
STAGESCOPE_EXPORT_ stagescope_outcome_ stagescope_check_(const stagescope_place_* place,
                                                         int32_t api, int32_t status,
                                                         const char* type, const char* name);
// Unless the first gives something to throw, the second must follow on the same thread.
STAGESCOPE_EXPORT_ stagescope_outcome_ stagescope_before_launch_(stagescope_launch_* launch,
                                                                 int32_t earlier_status);
STAGESCOPE_EXPORT_ stagescope_outcome_ stagescope_after_launch_(const stagescope_launch_* launch,
                                                                int32_t status);
}

namespace stagescope {

enum class OnFailure : uint8_t { kAbort, kThrow, kContinue };

// What OnFailure::kThrow throws. Its text is the whole report.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// For the whole process; by default it aborts. `run --on-failure` overrides it.
inline void set_on_failure(OnFailure action) {
  stagescope_set_on_failure_(static_cast<int32_t>(action));
}

// Prints this thread's open stages with their state, and the last launches.
STAGESCOPE_VARIANT_ inline void print_state() { stagescope_print_state(); }

namespace detail {

inline bool Passed(stagescope_outcome_ outcome) {
#if defined(__cpp_exceptions)
  if (outcome.to_throw != nullptr) throw Failure(outcome.to_throw);
#else
  if (outcome.to_throw != nullptr) __builtin_abort();
#endif
  return outcome.failed == 0;
}

template <class... Values>
void Print(const stagescope_place_& place, const Values&... values) {
  const std::array<stagescope_value_, sizeof...(Values)> described = {Describe(values)...};
  stagescope_print_(&place, described.data(), described.size());
}

template <class Condition, class... Values>
bool Assert(const stagescope_place_& place, const Condition& condition, const Values&... values) {
  if (condition) return true;
  const std::array<stagescope_value_, sizeof...(Values)> described = {Describe(values)...};
  return Passed(stagescope_assertion_failed_(&place, described.data(), described.size()));
}

}  // namespace detail
}  // namespace stagescope

// STAGESCOPE_ASSERT(condition, values...) is true if the condition is. NDEBUG does not remove it.
#define STAGESCOPE_ASSERT(...) \
  ::stagescope::detail::Assert(STAGESCOPE_PLACE_(#__VA_ARGS__), __VA_ARGS__)
// STAGESCOPE_PRINT(values...) prints each with its expression, after the file, line and stage.
#define STAGESCOPE_PRINT(...) \
  ::stagescope::detail::Print(STAGESCOPE_PLACE_(#__VA_ARGS__), __VA_ARGS__)

#define STAGESCOPE_PLACE_(text) \
  stagescope_place_ { text, __FILE__, static_cast<const char*>(__func__), __LINE__ }

#endif  // STAGESCOPE_CHECKS_HPP
