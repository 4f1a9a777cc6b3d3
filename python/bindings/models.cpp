// The part of stagescope._read that compares two models.
#include "models.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "errors.hpp"
#include "models/comparison.hpp"
#include "models/marks.hpp"
#include "report/depth_report.hpp"
#include "report/diff_json.hpp"
#include "report/diff_text.hpp"

namespace nb = nanobind;

namespace stagescope {
namespace {

using models::Pass;

// The replacement's bytes, or None.
nb::object Take(Pass& pass, uint32_t tap, int64_t code,
                const nb::ndarray<nb::ro, nb::device::cpu>& array, bool is_replaceable,
                int64_t computed_in) {
  FieldInfo field{.type = ElementTypeFromCode(code).value(),
                  .computed_in = ElementTypeFromCode(computed_in)};
  for (size_t axis = 0; axis < array.ndim(); ++axis) {
    field.shape.push_back(static_cast<int64_t>(array.shape(axis)));
    field.strides.push_back(array.stride(axis) * static_cast<int64_t>(array.itemsize()));
  }
  const std::optional<ArrayView> values =
      pass.Take(tap, field, static_cast<const std::byte*>(array.data()), is_replaceable);
  if (!values || field.bytes() == 0) return nb::none();
  const nb::capsule owner(new ArrayView(*values),
                          [](void* held) noexcept { delete static_cast<ArrayView*>(held); });
  return nb::cast(
      nb::ndarray<nb::numpy, uint8_t>(models::BytesToFill(*values), {field.bytes()}, owner));
}

nb::tuple CompareModels(const nb::callable& reference, const nb::callable& port,
                        const nb::dict& given, const std::optional<nb::bytes>& directory) {
  const auto model = [](const nb::callable& run) {
    return [&run](Pass& pass) { run(nb::cast(&pass, nb::rv_policy::reference)); };
  };
  const models::ModelComparison comparison(model(reference), model(port), OptionsOf(given));
  const DiffResult& result = comparison.outcome().diff;
  if (directory) comparison.outcome().Save(directory->c_str());
  const Detail detail = result.options.all ? Detail::kAll : Detail::kBrief;
  return nb::make_tuple(DiffJson(result), Text(DiffReport(result, detail, Style()).Text()),
                        Text(DepthPlot(result, result.depth)));
}

}  // namespace

DiffOptions OptionsOf(const nb::dict& given) {
  Options options;
  for (const auto& [name, text] : given)
    options[nb::cast<std::string>(name)] = nb::cast<nb::bytes>(text).c_str();
  return DiffOptions::Parse(options);
}

void BindModels(nb::module_& module) {
  const auto number_or_none = [](uint32_t number) {
    return number == kNone ? std::nullopt : std::optional(number);
  };
  nb::class_<Pass>(module, "Pass")
      .def_prop_ro("depth", [=](const Pass& pass) { return number_or_none(pass.depth()); })
      .def(
          "enter",
          [](Pass& pass, const std::string& name, std::optional<uint32_t> parent, bool is_model,
             const std::string& file, uint32_t line) {
            return pass.Enter(name, parent.value_or(kNone), is_model, {file, line});
          },
          nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg())
      .def("leave", &Pass::Leave)
      .def("announce",
           [=](Pass& pass, uint32_t layer, uint8_t role, const std::string& name) {
             return number_or_none(pass.Announce(layer, models::Role{role}, name));
           })
      .def("take", Take)
      .def("remark", &Pass::Remark)
      .def("hook_for_marks",
           [](Pass& pass) { return reinterpret_cast<uintptr_t>(models::HookForMarks(pass)); });
  module.def("compare", CompareModels, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("rehearse", [](const nb::callable& run) {
    Pass pass(nullptr);
    pass.WantOnly([](const std::string& /*key*/) { return false; });
    run(nb::cast(&pass, nb::rv_policy::reference));
    return pass.layers().size();
  });
}

}  // namespace stagescope
