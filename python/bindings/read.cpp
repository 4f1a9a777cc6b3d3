// stagescope._read: traces and comparisons for Python.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "base/enum_words.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "diff/diff.hpp"
#include "errors.hpp"
#include "formats/open.hpp"
#include "models.hpp"
#include "report/depth_report.hpp"
#include "report/diff_json.hpp"
#include "report/diff_text.hpp"
#include "report/lineage_report.hpp"
#include "report/origins_report.hpp"
#include "trace/memory_trace.hpp"
#include "trace/reader.hpp"

namespace nb = nanobind;

namespace stagescope {
namespace {

nb::list Texts(const std::vector<std::string>& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(Text(text));
  return list;
}

struct ToPython {
  nb::object operator()(const std::string& text) const { return Text(text); }
  nb::object operator()(const auto& number) const { return nb::cast(number); }
  nb::object operator()(const std::vector<MetaScalar>& items) const {
    nb::list list;
    for (const MetaScalar& item : items) list.append(std::visit(*this, item));
    return list;
  }
};

nb::dict MetaDict(std::span<const MetaItem> meta) {
  nb::dict dict;
  for (const MetaItem& item : meta) dict[Text(item.key)] = std::visit(ToPython{}, item.value);
  return dict;
}

nb::object Number(const Value& value) {
  if (IsComplex(value.type)) {
    return nb::steal(PyComplex_FromDoubles(value.Real(), value.Imaginary()));
  }
  if (IsFloating(value.type)) return nb::cast(value.Real());
  if (IsSignedInteger(value.type)) return nb::cast(static_cast<int64_t>(value.Integer()));
  return nb::cast(static_cast<uint64_t>(value.Integer()));
}

nb::dict DescribeCall(const Trace& trace, CallId id) {
  const Call& call = trace.calls().at(id);
  nb::dict dict;
  dict["stage"] = Text(trace.PathOf(id));
  dict["number"] = call.number;
  dict["meta"] = MetaDict(trace.MetaOf(id));
  dict["rank"] = trace.RankOf(id);
  dict["thread"] = call.thread;
  dict["status"] = WordOf(call.status);
  const bool has_site = call.site != kNone && !trace.sites[call.site].file.empty();
  dict["file"] = has_site ? Text(trace.sites[call.site].file) : nb::none();
  dict["line"] = has_site ? nb::cast(trace.sites[call.site].line) : nb::none();
  dict["parent"] = call.parent == kNone ? nb::none() : nb::cast(call.parent);
  nb::dict inputs;
  nb::dict outputs;
  for (const CaptureId capture : trace.CapturesOf(id)) {
    (trace.SideOf(capture) == Side::kInput ? inputs : outputs)[Text(trace.FieldOf(capture).name)] =
        capture;
  }
  dict["inputs"] = inputs;
  dict["outputs"] = outputs;
  return dict;
}

nb::dict DescribeField(const Trace& trace, CaptureId capture) {
  const FieldInfo& field = trace.FieldOf(capture);
  const Summary summary = SummaryOf(trace, capture);
  const auto tuple_or_none = [](const auto& items, const nb::object& converted) {
    return items.empty() ? nb::none() : nb::object(nb::tuple(converted));
  };
  nb::list halo;
  for (const auto& [lower, upper] : field.halo) halo.append(nb::make_tuple(lower, upper));
  nb::dict dict;
  dict["type"] = Text(Traits(field.type).name);
  dict["shape"] = nb::tuple(nb::cast(field.shape));
  dict["axes"] = tuple_or_none(field.axes, Texts(field.axes));
  dict["lower_bounds"] = tuple_or_none(field.lower_bounds, nb::cast(field.lower_bounds));
  dict["halo"] = tuple_or_none(field.halo, halo);
  dict["fill"] = field.fill ? Number(*field.fill) : nb::none();
  const auto& [global_shape, start, blocking] = field.placement;
  dict["global_shape"] = tuple_or_none(global_shape, nb::cast(global_shape));
  dict["global_start"] = tuple_or_none(start, nb::cast(start));
  Shape blocked;
  if (blocking) blocked = {blocking->axis, blocking->length};
  if (blocking && blocking->block_axis) blocked.push_back(*blocking->block_axis);
  dict["blocked"] = tuple_or_none(blocked, nb::cast(blocked));
  dict["hash"] = summary.hash.Hex();
  const bool has_extremes = summary.OrdinaryCells(field) > 0;
  dict["min"] = has_extremes ? Number(summary.Min(field.type)) : nb::none();
  dict["max"] = has_extremes ? Number(summary.Max(field.type)) : nb::none();
  constexpr std::array kKinds = {"nan", "posinf", "neginf"};
  for (size_t kind = 0; kind < kSpecialKinds; ++kind) {
    const auto [count, first] = summary.special[kind];
    dict[(std::string(kKinds[kind]) + "_count").c_str()] = count;
    dict[(std::string("first_") + kKinds[kind]).c_str()] =
        count == 0 ? nb::none()
                   : nb::object(nb::tuple(nb::cast(Unravel(first, field.shape, Order::kRowMajor))));
  }
  return dict;
}

// The bytes in their stored order, with the type, shape and order to view them by.
nb::tuple ReadArray(const Trace& trace, CaptureId capture) {
  const FieldInfo& field = trace.FieldOf(capture);
  auto buffer = std::make_unique<Buffer>();
  std::byte* data = nullptr;
  {
    const nb::gil_scoped_release release;
    const ArrayView view = ArrayView::Of(trace, capture);
    data = buffer->Reserve(field.bytes());
    view.CopyTo(data, field.order);
  }
  const nb::capsule owner(buffer.release(),
                          [](void* held) noexcept { delete static_cast<Buffer*>(held); });
  return nb::make_tuple(nb::ndarray<nb::numpy, uint8_t>(data, {field.bytes()}, owner),
                        Text(Traits(field.type).name), field.shape,
                        field.order == Order::kRowMajor ? "C" : "F");
}

nb::dict DescribeOrigin(const Trace& trace) {
  const Process& process = trace.processes.front();
  nb::dict dict;
  dict["command"] = Texts(CommandOf(process));
  dict["level"] = Text(WordOf(process.origin.level));
  dict["meta"] = MetaDict(process.meta);
  dict["whole"] = trace.IsWhole();
  return dict;
}

nb::tuple Reports(const Trace& reference, const Trace& run, const DiffOptions& options) {
  std::string json;
  std::string text;
  std::string plot;
  {
    const nb::gil_scoped_release release;
    Progress progress;
    const DiffResult result = Diff(reference, run, options, progress);
    plot = DepthPlot(result, result.depth);
    json = DiffJson(result);
    text = DiffReport(result, DetailOf(result), Style()).Text();
  }
  return nb::make_tuple(json, Text(text), Text(plot));
}

nb::tuple DiffTraces(const Trace& reference, const Trace& run, std::vector<const Trace*> noise,
                     const nb::dict& given) {
  DiffOptions options = OptionsOf(given);
  options.noise = std::move(noise);
  return Reports(reference, run, options);
}

// Each field is (is an output, name, type code, array, halo widths, the fill value's bytes).
using Fields =
    std::vector<std::tuple<bool, std::string, int64_t, nb::ndarray<nb::ro, nb::device::cpu>, Shape,
                           std::optional<nb::bytes>>>;

void AddCall(MemoryTrace& memory, const std::string& stage, uint64_t number, const Fields& fields) {
  const CallId call = memory.AddCall(stage, {.number = number}, {});
  for (const auto& [is_output, name, code, array, widths, fill] : fields) {
    FieldInfo field{.name = name, .type = ElementTypeFromCode(code).value()};
    for (size_t axis = 0; axis < array.ndim(); ++axis) {
      field.shape.push_back(static_cast<int64_t>(array.shape(axis)));
      field.strides.push_back(array.stride(axis) * static_cast<int64_t>(array.itemsize()));
    }
    for (size_t i = 0; i + 1 < widths.size(); i += 2) {
      field.halo.push_back({widths[i], widths[i + 1]});
    }
    if (fill && fill->size() == SizeOf(field.type))
      field.fill = Value::Load(field.type, fill->data());
    if (const auto fault = field.Fault()) {
      throw Error("field " + Quoted(name) + " cannot be compared: " + *fault);
    }
    field.order = NaturalOrder(field.shape, field.strides);
    memory.AddCapture({.call = call, .side = is_output ? Side::kOutput : Side::kInput},
                      std::move(field), static_cast<const std::byte*>(array.data()));
  }
}

nb::tuple DiffArrays(const std::string& stage, uint64_t number, const Fields& reference,
                     const Fields& run, const nb::dict& given) {
  std::array<MemoryTrace, 2> sides;
  AddCall(sides[0], stage, number, reference);
  AddCall(sides[1], stage, number, run);
  DiffOptions options = OptionsOf(given);
  return Reports(sides[0].trace(), sides[1].trace(), options);
}

nb::tuple SearchOrigins(const Trace& trace, const std::string& expect) {
  std::string json;
  std::string text;
  {
    const nb::gil_scoped_release release;
    Progress progress;
    const LineageGraph graph(trace, progress);
    const OriginSearch search = FindOrigins(graph, expect);
    json = OriginsJson(search);
    text = OriginsReport(search, false, Style()).Text();
  }
  return nb::make_tuple(json, Text(text));
}

nb::tuple Walk(const Trace& trace, CallId call, const std::string& field, bool input, bool forward,
               uint64_t depth) {
  Progress progress;
  const LineageGraph graph(trace, progress);
  const LineageWalk walk =
      WalkLineage(graph, trace.SelectField(call, field, input), forward, depth);
  return nb::make_tuple(LineageJson(graph, walk), Text(LineageText(graph, walk, Style())),
                        Text(LineageDot(graph, walk)));
}

}  // namespace
}  // namespace stagescope

NB_MODULE(_read, module) {
  using namespace stagescope;
  nb::set_leak_warnings(false);
  TranslateErrors();
  nb::class_<Trace>(module, "Reader")
      .def("__init__",
           [](Trace* self, const nb::bytes& path) { new (self) Trace(OpenTrace(path.c_str())); })
      .def("__len__", [](const Trace& trace) { return trace.calls().size(); })
      .def("origin", DescribeOrigin)
      .def("call", DescribeCall)
      .def("select",
           [](const Trace& trace, const std::string& text) {
             return trace.Select(CallSelector::Parse(text));
           })
      .def("selector",
           [](const Trace& trace, CallId call) { return Text(trace.SelectorOf(call).Text()); })
      .def("field", DescribeField)
      .def("array", ReadArray)
      .def("origins", SearchOrigins)
      .def("lineage", Walk);
  BindModels(module);
  module.def("diff", DiffTraces);
  module.def("diff_arrays", DiffArrays);
}
