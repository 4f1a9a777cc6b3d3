// Times within the running program, with no trace on disk. An inline wrapper in C++17.
//
//   stagescope::set_profiling("*");
//   run_pipeline();
//   for (const stagescope::Times& times : stagescope::times()) use(times.stage, times.exclusive_s);
#ifndef STAGESCOPE_PROFILE_HPP
#define STAGESCOPE_PROFILE_HPP

#include <functional>
#include <stagescope/stagescope.hpp>
#include <utility>
#include <vector>

namespace stagescope {

using Times = stagescope_times;

// From now on times the stages that match: "*", "solver,!io", or "" for none.
STAGESCOPE_VARIANT_ inline void set_profiling(detail::Text stages) {
  stagescope_set_profiling(stages.text);
}

// Of the calls that have ended, by stage in order of first entry.
STAGESCOPE_VARIANT_ inline std::vector<Times> times(bool reset = false) {
  std::vector<Times> all;
  const auto append = [](const Times* stage, void* list) {
    static_cast<std::vector<Times>*>(list)->push_back(*stage);
  };
  stagescope_read_times(append, &all, reset ? 1 : 0);
  return all;
}

// Adds a time that was measured elsewhere, as a call inside this thread's innermost stage.
STAGESCOPE_VARIANT_ inline void add_time(detail::Text name, double seconds,
                                         stagescope_kind kind = STAGESCOPE_NO_KIND,
                                         uint64_t bytes = 0, uint64_t operations = 0,
                                         detail::Site site = detail::Site()) {
  const stagescope_stage stage = site.Mark(name, {}, 0);
  stagescope_add_time(&stage, seconds, kind, bytes, operations);
}

// While it lives, it is given the times of each call as that ends: on the call's thread, and one at
// a time. The function must not throw.
class STAGESCOPE_VARIANT_ Observer {
 public:
  explicit Observer(std::function<void(const Times&)> function)
      : function_(std::move(function)), handle_(stagescope_observe(Notify, this)) {}
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  ~Observer() { stagescope_unobserve(handle_); }

 private:
  static void Notify(const Times* call, void* self) noexcept {
    static_cast<Observer*>(self)->function_(*call);
  }

  std::function<void(const Times&)> function_;
  uint64_t handle_;
};

}  // namespace stagescope

#endif  // STAGESCOPE_PROFILE_HPP
