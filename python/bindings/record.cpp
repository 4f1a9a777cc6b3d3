// stagescope._record: stages for Python, over the recorder's C interface.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <stagescope/stagescope.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "marks.hpp"
#include "trace/option_tables.hpp"

using namespace nb::literals;

namespace {

using Array = nb::ndarray<nb::ro, nb::device::cpu>;

nb::object Helper(const char* name) {
  return nb::module_::import_("stagescope._arrays").attr(name);
}

// 0 if the recorder has no such type.
int32_t TypeCode(nb::dlpack::dtype type) {
  using Code = nb::dlpack::dtype_code;
  // In the order of stagescope_type, from 1.
  static constexpr std::pair<Code, int> kTypes[] = {
      {Code::Bool, 8},   {Code::Int, 8},      {Code::Int, 16},     {Code::Int, 32},
      {Code::Int, 64},   {Code::UInt, 8},     {Code::UInt, 16},    {Code::UInt, 32},
      {Code::UInt, 64},  {Code::Float, 16},   {Code::Bfloat, 16},  {Code::Float, 32},
      {Code::Float, 64}, {Code::Complex, 64}, {Code::Complex, 128}};
  static_assert(std::size(kTypes) == STAGESCOPE_COMPLEX128);
  const auto* found = std::ranges::find(kTypes, std::pair<Code, int>(Code{type.code}, type.bits));
  return type.lanes != 1 || found == std::end(kTypes) ? 0
                                                      : static_cast<int32_t>(found - kTypes) + 1;
}

void* Pointer(nb::handle number) {
  return reinterpret_cast<void*>(nb::cast<uintptr_t>(number));  // NOLINT(performance-no-int-to-ptr)
}

bool IsMapped(const void* address) {
  const uintptr_t in_page =
      reinterpret_cast<uintptr_t>(address) % static_cast<uintptr_t>(getpagesize());
  return msync(static_cast<char*>(const_cast<void*>(address)) - in_page, 1, MS_ASYNC) == 0 ||
         errno != ENOMEM;
}

// An array whose memory the recorder can read as it is.
struct View {
  Array array;
  nb::object on_device;  // In place of `array`. Either keeps the memory alive.
  const void* data = nullptr;
  std::vector<int64_t> shape;
  std::vector<int64_t> byte_strides;
  stagescope_stream stream{};
  int32_t type = 0;
  bool writable = false;
  bool shares_memory = true;
  nb::object fill;

  [[nodiscard]] auto cells() const { return std::tie(data, shape, byte_strides, type); }

  // Not through DLPack, whose exporters make streams wait for each other, and so break a capture.
  static std::optional<View> OnDevice(nb::handle name, nb::handle object) {
    if (!nb::hasattr(object.type(), "__cuda_array_interface__") &&
        (nb::hasattr(object, "__array_interface__") ||
         !nb::hasattr(object, "__cuda_array_interface__"))) {
      return std::nullopt;
    }
    const nb::object found =
        nb::module_::import_("stagescope._cuda").attr("describe")(name, object);
    if (found.is_none()) return std::nullopt;
    return View{.on_device = found,
                .data = Pointer(found.attr("address")),
                .shape = nb::cast<std::vector<int64_t>>(found.attr("shape")),
                .byte_strides = nb::cast<std::vector<int64_t>>(found.attr("byte_strides")),
                .stream = {STAGESCOPE_CUDA_API, Pointer(found.attr("stream"))},
                .type = nb::cast<int32_t>(found.attr("type_code")),
                .writable = nb::cast<bool>(found.attr("writable")),
                .shares_memory = nb::cast<bool>(found.attr("shares_memory"))};
  }

  // `type` is that of cells which come as unsigned integers, or else 0.
  static std::optional<View> Of(nb::handle object, int32_t type = 0) {
    View view;
    nb::ndarray<nb::device::cpu> writable_array;
    view.writable = nb::try_cast(object, writable_array, false);
    if (view.writable) view.array = Array(writable_array);
    if (!view.writable && !nb::try_cast(object, view.array, false)) return std::nullopt;
    view.type = type != 0 ? type : TypeCode(view.array.dtype());
    if (view.type == 0) return std::nullopt;
    view.data = view.array.data();
    for (size_t axis = 0; axis < view.array.ndim(); ++axis) {
      view.shape.push_back(view.array.shape_ptr()[axis]);
      view.byte_strides.push_back(view.array.stride(axis) *
                                  static_cast<int64_t>(view.array.itemsize()));
    }
    return view;
  }
};

struct Field {
  nb::object name;
  nb::object array;
  nb::object halo;
  nb::object fill;
  nb::object lower_bounds;
  nb::object axes;
  nb::object global_shape;
  nb::object global_start;
  nb::object blocked;
  uint64_t precision_flag = 0;
};

uint64_t PrecisionFlag(const std::optional<std::string>& name) {
  if (!name) return 0;
  if (name == "float16") return STAGESCOPE_FROM_FLOAT16;
  if (name == "bfloat16") return STAGESCOPE_FROM_BFLOAT16;
  throw nb::value_error(("precision is '" + *name + "'; it takes float16 or bfloat16").c_str());
}

void TakeLocalShard(Field& field) {
  const auto place = nb::cast<nb::dict>(Helper("place_of_shard")(field.array));
  if (field.global_shape.is_none() && !place.empty()) {
    field.global_shape = place["global_shape"];
    field.global_start = place["global_start"];
  }
  field.array = Helper("local_shard")(field.array);
}

// None if the array's memory has been freed. A tensor may come so, and any array may end so.
std::optional<View> ViewOf(const Field& field, bool at_end) {
  const bool is_tensor = nb::hasattr(field.array, "is_conj");
  if ((is_tensor || at_end) && nb::cast<bool>(Helper("is_freed")(field.array))) return std::nullopt;
  std::optional<View> view = View::OnDevice(field.name, field.array);
  // A masked array would pass without its mask, and a lazily conjugated tensor as its conjugate.
  if (!view && !is_tensor && !nb::hasattr(field.array, "_mask")) view = View::Of(field.array);
  if (view) {
    view->fill = field.fill;
  } else {
    const nb::object adapted = Helper("adapt")(field.name, field.array, field.fill);
    view = View::Of(adapted[0], nb::cast<int32_t>(adapted[1]));
    if (!view) {
      const auto name = nb::cast<std::string>(nb::repr(field.name));
      throw nb::type_error(("the recorder cannot read the type of field " + name).c_str());
    }
    view->shares_memory = nb::cast<bool>(adapted[2]);
    view->writable = view->writable && view->shares_memory;
    view->fill = adapted[3];
  }
  // Other exporters tell only an address, which for freed storage is null plus an offset.
  const bool is_foreign =
      !is_tensor && !view->on_device && !nb::hasattr(field.array.type(), "__array_interface__");
  if (is_foreign && view->array.size() > 0 && !IsMapped(view->data)) view.reset();
  return view;
}

void Capture(stagescope_call call, int32_t role, const Field& given,
             const std::optional<View>& found) {
  const char* name = Utf8(given.name, "a field's name");
  if (!found) {
    stagescope_misuse_(call, name,
                       "its memory has been freed; use input or output_now before that");
    return;
  }
  const View& view = *found;
  stagescope_field field{
      .struct_size = sizeof(stagescope_field),
      .name = name,
      .data = view.data,
      .type = view.type,
      .dimensions = static_cast<int32_t>(view.shape.size()),
      .shape = view.shape.data(),
      .byte_strides = view.byte_strides.empty() ? nullptr : view.byte_strides.data(),
      .flags = given.precision_flag | (view.writable ? 0 : uint64_t{STAGESCOPE_READ_ONLY}),
      .stream = view.stream};
  std::vector<int64_t> halo;
  std::vector<int64_t> lower_bounds;
  std::vector<const char*> axes;
  nb::object options;
  if (!given.halo.is_none() || !view.fill.is_none() || !given.lower_bounds.is_none() ||
      !given.axes.is_none()) {
    options = Helper("normalize_options")(given.name, view.type, view.shape.size(), given.halo,
                                          view.fill, given.lower_bounds, given.axes);
    halo = nb::cast<std::vector<int64_t>>(options[0]);
    lower_bounds = nb::cast<std::vector<int64_t>>(options[2]);
    for (const nb::handle axis : options[3]) axes.push_back(Utf8(axis, "an axis name"));
    field.halo = halo.data();
    field.fill = options[1].is_none() ? nullptr : nb::borrow<nb::bytes>(options[1]).data();
    field.lower_bounds = lower_bounds.data();
    field.axes = axes.data();
  }
  std::array<std::vector<int64_t>, 3> place;
  stagescope_blocks blocks{};
  if (!given.global_shape.is_none() || !given.global_start.is_none() || !given.blocked.is_none()) {
    const nb::object lists = Helper("normalize_placement")(
        given.name, view.shape.size(), given.global_shape, given.global_start, given.blocked);
    for (size_t i = 0; i < place.size(); ++i) place[i] = nb::cast<std::vector<int64_t>>(lists[i]);
    field.global_shape = place[0].data();
    field.global_start = place[1].data();
    if (!place[2].empty()) {
      blocks = {static_cast<int32_t>(place[2][0]), static_cast<int32_t>(place[2][2]), place[2][1]};
      field.blocked = &blocks;
    }
  }
  const nb::gil_scoped_release release;
  stagescope_capture(call, role, &field);
}

stagescope_meta ReadMeta(nb::handle key, nb::object value, std::vector<nb::object>& keep) {
  stagescope_meta meta{.key = Utf8(key, "a meta key")};
  PyObject* object = value.ptr();
  if (!PyLong_Check(object) && !PyFloat_Check(object) && !PyUnicode_Check(object)) {
    value = Helper("meta_value")(value);
  }
  if (nb::isinstance<nb::bool_>(value)) {
    meta.kind = STAGESCOPE_META_BOOL;
    meta.integer = nb::cast<bool>(value) ? 1 : 0;
  } else if (PyFloat_Check(value.ptr())) {
    meta.kind = STAGESCOPE_META_REAL;
    meta.real = PyFloat_AsDouble(value.ptr());
  } else if (PyLong_Check(value.ptr()) && nb::try_cast(value, meta.integer)) {
    meta.kind = STAGESCOPE_META_INTEGER;
  } else {
    meta.kind = STAGESCOPE_META_TEXT;
    meta.text = Utf8(keep.emplace_back(nb::str(nb::handle(value))), "a meta value");
  }
  return meta;
}

class Stage {
 public:
  Stage(nb::str name, const Stage* parent, nb::kwargs meta)
      : name_(std::move(name)),
        meta_(std::move(meta)),
        parent_(parent == nullptr ? 0 : parent->call_) {}

  // A library that opens a stage on behalf of a line of the user's names that line's frame.
  void Enter(PyFrameObject* frame = nullptr) {
    if (state_ == State::kOpen) throw std::runtime_error("this stage is open already");
    state_ = State::kOpen;
    call_ = 0;
    if (stagescope_is_recording() == 0) return;
    std::vector<nb::object> keep;
    std::vector<stagescope_meta> meta;
    for (const auto& [key, value] : meta_) meta.push_back(ReadMeta(key, nb::borrow(value), keep));
    stagescope_stage stage{.struct_size = sizeof(stagescope_stage),
                           .name = Utf8(name_, "a stage's name"),
                           .meta = meta.data(),
                           .meta_count = meta.size(),
                           .parent = parent_};
    Locate(frame != nullptr ? frame : PyEval_GetFrame(), stage, keep);
    call_ = stagescope_begin(&stage);
  }

  void Declare(const std::optional<std::string>& kind, double bytes, double operations) const {
    stagescope_declare(call_, KindCode(kind), Amount(bytes), Amount(operations));
  }

  void On(nb::object stream) {
    if (state_ == State::kNew)
      throw std::runtime_error("a stage takes a stream only inside its `with` block");
    if (call_ == 0) return;
    const nb::module_ cuda = nb::module_::import_("stagescope._cuda");
    void* handle = Pointer(cuda.attr("stream_handle")(stream));
    const int device = nb::cast<int>(cuda.attr("device_of")(stream));
    stream_ = std::move(stream);
    const nb::gil_scoped_release release;
    stagescope_on_stream_of_(call_, {STAGESCOPE_CUDA_API, handle}, device);
  }

  void SetState(const nb::kwargs& state) const {
    if (call_ == 0) return;
    for (const auto& [name, value] : state) {
      stagescope_set_state(call_, Utf8(name, "a name"), Utf8(nb::str(value), "state"));
    }
  }

  void Remark(const std::string& text) const { stagescope_remark_(call_, text.c_str()); }

  void Exit(bool failed) {
    if (state_ == State::kOpen) End(failed);
  }

  void End(bool failed) {
    state_ = State::kEnded;
    if (call_ == 0) return;
    // Held until the recorder has read them.
    const auto outputs = std::exchange(outputs_, {});
    try {
      if (!failed) CaptureWhatMoved(outputs);
    } catch (...) {
      stagescope_fail(call_);
      throw;
    }
    const nb::gil_scoped_release release;
    (failed ? stagescope_fail : stagescope_end)(call_);
  }

  void Add(int32_t role, Field field) {
    if (state_ == State::kNew) {
      throw std::runtime_error("a stage takes fields only inside its `with` block");
    }
    if (call_ == 0) return;
    if (nb::hasattr(field.array.type(), "placements")) TakeLocalShard(field);
    const bool at_end = (role & STAGESCOPE_AS_OUTPUT) != 0;
    std::optional<View> view = ViewOf(field, false);
    const bool waits = at_end && view && view->shares_memory;
    if (waits || !at_end) {
      Capture(call_, role, field, view);
    } else if (role == STAGESCOPE_AS_INOUT) {
      Capture(call_, STAGESCOPE_AS_INPUT, field, view);
    }
    if (at_end) outputs_.push_back({field, waits ? std::move(view) : std::nullopt});
  }

  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  // The recorder must not be left with arrays that are about to be freed.
  ~Stage() {
    if (state_ == State::kOpen) stagescope_fail(call_);
  }

 private:
  enum class State : uint8_t { kNew, kOpen, kEnded };
  struct Output {
    Field field;
    std::optional<View> waiting;  // What the recorder is to read. None for a copy, as of a list.
  };

  // To hold an array does not hold its cells in place, so each is asked again where they are.
  void CaptureWhatMoved(const std::vector<Output>& outputs) const {
    std::vector<std::optional<View>> views;
    bool any_moved = false;
    for (const auto& [field, waiting] : outputs) {
      const auto& now = views.emplace_back(ViewOf(field, true));
      any_moved = any_moved || (waiting && (!now || now->cells() != waiting->cells()));
    }
    if (any_moved) stagescope_drop_outputs_(call_);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (any_moved || !outputs[i].waiting)
        Capture(call_, STAGESCOPE_AS_OUTPUT_NOW, outputs[i].field, views[i]);
    }
  }

  nb::str name_;
  nb::kwargs meta_;
  stagescope_call parent_;
  stagescope_call call_ = 0;
  State state_ = State::kNew;
  nb::object stream_;  // It must outlive the call.
  std::vector<Output> outputs_;
};

void FlushPython() {
  // Another thread may hold the interpreter while it waits for this one.
  if (Py_IsInitialized() == 0 || PyGILState_GetThisThreadState() == nullptr) return;
  const nb::gil_scoped_acquire acquire;
  PyRun_SimpleString(
      "import sys\nfor stream in (sys.stdout, sys.stderr):\n  if stream: stream.flush()");
}

std::optional<nb::bytes> Message(const char* failure) {
  return failure == nullptr ? std::nullopt : std::optional(nb::bytes(failure));
}

}  // namespace

NB_MODULE(_record, module) {
  nb::set_leak_warnings(false);
  stagescope_before_stop_(FlushPython);
  nb::class_<Stage> stage(module, "Stage",
                          "One call of a stage: the object of `with stagescope.stage(...)`.");
  stage
      .def("__enter__",
           [](nb::pointer_and_handle<Stage> self) {
             self.p->Enter();
             return nb::borrow(self.h);
           })
      .def(
          "__exit__",
          [](Stage& self, nb::handle type, nb::handle, nb::handle) { self.Exit(!type.is_none()); },
          "type"_a.none(), "value"_a.none(), "traceback"_a.none())
      .def(
          "_enter_at",
          [](Stage& self, nb::handle frame) {
            self.Enter(PyFrame_Check(frame.ptr()) ? reinterpret_cast<PyFrameObject*>(frame.ptr())
                                                  : nullptr);
          },
          "frame"_a.none())
      .def("declare", &Stage::Declare, "kind"_a = nb::none(), nb::kw_only(), "bytes"_a = 0,
           "operations"_a = 0,
           "For the profile: the stage's kind, and bytes or operations to add to those it handles.")
      .def("on_stream", &Stage::On, "stream"_a,
           "Puts the stage on a CUDA stream: the device then times it, and its fields wait only "
           "for that stream.")
      .def("state", &Stage::SetState,
           "Keeps named values with the call, for reports of failures and for `show`.")
      .def("_remark", &Stage::Remark)
      .def("end", [](Stage& self) { self.End(false); }, "Ends the stage before its block does.");
  for (const auto& [method, role, help] :
       {std::tuple{"input", STAGESCOPE_AS_INPUT, "An input, captured now."},
        {"output", STAGESCOPE_AS_OUTPUT, "An output, captured when the stage ends."},
        {"inout", STAGESCOPE_AS_INOUT, "Both an input and an output."},
        {"output_now", STAGESCOPE_AS_OUTPUT_NOW, "An output, captured now."}}) {
    stage.def(
        method,
        [as = role](Stage& self, nb::str name, nb::object array, nb::object halo, nb::object fill,
                    nb::object lower_bounds, nb::object axes, nb::object global_shape,
                    nb::object global_start, nb::object blocked,
                    const std::optional<std::string>& precision) {
          self.Add(as, {std::move(name), std::move(array), std::move(halo), std::move(fill),
                        std::move(lower_bounds), std::move(axes), std::move(global_shape),
                        std::move(global_start), std::move(blocked), PrecisionFlag(precision)});
        },
        "name"_a, "array"_a.none(), nb::kw_only(), "halo"_a = nb::none(), "fill"_a = nb::none(),
        "lower_bounds"_a = nb::none(), "axes"_a = nb::none(), "global_shape"_a = nb::none(),
        "global_start"_a = nb::none(), "blocked"_a = nb::none(), "precision"_a = nb::none(), help);
  }
  module.def(
      "stage",
      [](nb::str name, nb::kwargs meta) {
        const Stage* parent = nullptr;
        if (!meta.empty() && meta.contains("parent")) {
          if (!nb::try_cast(meta["parent"], parent)) {
            throw nb::type_error("parent must be a stage or None");
          }
          nb::del(meta["parent"]);
        }
        return new Stage(std::move(name), parent, std::move(meta));
      },
      nb::sig("def stage(name: str, /, *, parent: Stage | None = None, **meta: object) -> Stage"),
      "A stage with meta values, for a `with` block. A worker thread names the stage that it works "
      "for as `parent`.");
  module.def("start", [](const nb::bytes& trace, const std::vector<std::string>& options) {
    std::vector<const char*> list;
    list.reserve(options.size() + 1);
    for (const std::string& option : options) list.push_back(option.c_str());
    list.push_back(nullptr);
    return Message(stagescope_start(trace.c_str(), list.data()));
  });
  const auto rows = [](const auto& table) {
    nb::list list;
    for (const auto& [name, value, is_list, help] : table)
      list.append(nb::make_tuple(name.data(), value.data(), is_list, help.data()));
    return list;
  };
  module.attr("record_options") = rows(stagescope::kRecordOptions);
  module.attr("diff_options") = rows(stagescope::kDiffOptions);
  module.attr("shared_options") = nb::cast(std::vector<std::string>(
      stagescope::kSharedOptions.begin(), stagescope::kSharedOptions.end()));
  BindProfiling(module);
  module.def("listen", [](nb::handle hook) { stagescope_listen_(Pointer(hook)); });
  module.def("finish", [] { return Message(stagescope_finish()); });
  module.def(
      "is_recording", [] { return stagescope_is_recording() != 0; },
      "Whether marks do anything now.");
}
