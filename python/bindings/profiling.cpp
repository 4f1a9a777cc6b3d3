// The part of stagescope._record that adds and reads times.
#include <cmath>

#include "marks.hpp"

using namespace nb::literals;

namespace {

void AddTime(const nb::str& name, double seconds, const std::optional<std::string>& kind,
             double bytes, double operations) {
  const int32_t code = KindCode(kind);
  if (!std::isfinite(seconds) || seconds < 0) throw nb::value_error("a time is 0 or more seconds");
  if (stagescope_is_recording() == 0) return;
  std::vector<nb::object> keep;
  stagescope_stage stage{.struct_size = sizeof(stagescope_stage),
                         .name = Utf8(name, "a stage's name")};
  Locate(PyEval_GetFrame(), stage, keep);
  stagescope_add_time(&stage, seconds, code, Amount(bytes), Amount(operations));
}

nb::list ReadTimes(bool reset) {
  std::vector<stagescope_times> all;
  stagescope_read_times([](const stagescope_times* times,
                           void* list) { static_cast<decltype(all)*>(list)->push_back(*times); },
                        &all, reset ? 1 : 0);
  nb::list rows;
  for (const stagescope_times& times : all) {
    const nb::object path = nb::steal(PyUnicode_DecodeFSDefault(times.stage));
    const nb::object kind = times.kind == STAGESCOPE_NO_KIND
                                ? nb::none()
                                : nb::cast(kKinds.at(static_cast<size_t>(times.kind)));
    rows.append(nb::make_tuple(path, kind, times.calls, times.inclusive_s, times.exclusive_s,
                               times.min_s, times.max_s, times.first_s, times.latest_s, times.bytes,
                               times.operations));
  }
  return rows;
}

}  // namespace

void BindProfiling(nb::module_& module) {
  module.def("add_time", AddTime, "name"_a, "seconds"_a, "kind"_a = nb::none(), nb::kw_only(),
             "bytes"_a = 0, "operations"_a = 0,
             "Adds a time that was measured elsewhere, as a call inside the innermost stage.");
  module.def("set_profiling",
             [](const std::string& stages) { stagescope_set_profiling(stages.c_str()); });
  module.def("read_times", ReadTimes);
}
