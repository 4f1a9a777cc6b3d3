// The C interface of checks, launches and state.
#include <stagescope/checks.hpp>

#include "record/devices/checker.hpp"
#include "record/devices/value_text.hpp"
#include "record/guest.hpp"

using stagescope::AsGuest;
using stagescope::Checker;
using stagescope::Recorder;

namespace {

// `failed` is the outcome if the recorder itself cannot go on.
template <class Work>
stagescope_outcome_ Decide(bool failed, Work work) {
  stagescope_outcome_ outcome{failed ? 1 : 0, nullptr};
  const char* trouble = AsGuest([&](Recorder&) { outcome = work(Checker::Instance()); });
  if (trouble != nullptr)
    stagescope::Say(std::string("a check could not be completed: ") + trouble);
  return outcome;
}

}  // namespace

void stagescope_set_value_(stagescope_call call, const char* name, const stagescope_value_* value) {
  if (call == 0) return;
  AsGuest([&](Recorder& recorder) { recorder.SetState(call, name, stagescope::TextOf(*value)); });
}

void stagescope_set_state(stagescope_call call, const char* name, const char* text) {
  const stagescope_value_ value = stagescope::detail::Describe(text);
  stagescope_set_value_(call, name, &value);
}

void stagescope_print_state() {
  AsGuest([](Recorder&) { Checker::Instance().PrintState(); });
}

void stagescope_set_on_failure_(int32_t action) {
  Checker::Instance().SetAction(static_cast<stagescope::FailureAction>(action));
}

void stagescope_print_(const stagescope_place_* place, const stagescope_value_* values,
                       size_t count) {
  AsGuest([&](Recorder&) { Checker::Print(*place, {values, count}); });
}

stagescope_outcome_ stagescope_assertion_failed_(const stagescope_place_* place,
                                                 const stagescope_value_* values, size_t count) {
  return Decide(true,
                [&](Checker& checker) { return checker.AssertionFailed(*place, {values, count}); });
}

stagescope_outcome_ stagescope_check_(const stagescope_place_* place, int32_t api, int32_t status,
                                      const char* type, const char* name) {
  return Decide(status != 0, [&](Checker& checker) {
    return checker.Check(*place, static_cast<stagescope::Api>(api), status, type, name);
  });
}

stagescope_outcome_ stagescope_before_launch_(stagescope_launch_* launch, int32_t earlier_status) {
  return Decide(false,
                [&](Checker& checker) { return checker.BeforeLaunch(*launch, earlier_status); });
}

stagescope_outcome_ stagescope_after_launch_(const stagescope_launch_* launch, int32_t status) {
  return Decide(status != 0,
                [&](Checker& checker) { return checker.AfterLaunch(*launch, status); });
}
