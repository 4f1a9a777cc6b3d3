// The C++ interface of the Stagescope recorder: an inline wrapper over stagescope.h, in C++17.
//
//   stagescope::Stage stage("flux", {{"step", step}});
//   stage.input("u", u, {nx, ny});       // captured now
//   stage.output("flx", flx, {nx, ny});  // captured when the stage ends
#ifndef STAGESCOPE_STAGESCOPE_HPP
#define STAGESCOPE_STAGESCOPE_HPP

#include <stagescope/stagescope.h>
#include <stagescope/detail/value.hpp>

#include <array>
#include <complex>
#include <cstdint>
#include <exception>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#if defined(__GLIBCXX__)
#include <cxxabi.h>
#endif

namespace stagescope {

// Specialise this for an element type of your own:
//   template <> struct stagescope::TypeOf<Half> { static constexpr auto value = STAGESCOPE_FLOAT16;
//   };
template <class T, class = void>
struct TypeOf;

template <class T>
struct TypeOf<T, std::enable_if_t<std::is_integral_v<T> && !std::is_same_v<T, bool>>> {
  static constexpr auto value =
      static_cast<stagescope_type>((std::is_signed_v<T> ? STAGESCOPE_INT8 : STAGESCOPE_UINT8) +
                                   (sizeof(T) == 8 ? 3 : sizeof(T) / 2));
};
template <>
struct TypeOf<bool> : std::integral_constant<stagescope_type, STAGESCOPE_BOOL> {};
template <>
struct TypeOf<float> : std::integral_constant<stagescope_type, STAGESCOPE_FLOAT32> {};
template <>
struct TypeOf<double> : std::integral_constant<stagescope_type, STAGESCOPE_FLOAT64> {};
template <>
struct TypeOf<std::complex<float>> : std::integral_constant<stagescope_type, STAGESCOPE_COMPLEX64> {
};
template <>
struct TypeOf<std::complex<double>>
    : std::integral_constant<stagescope_type, STAGESCOPE_COMPLEX128> {};
#if defined(__FLT16_MANT_DIG__) && !defined(__CUDACC__) && \
    (defined(__clang__) || __GNUC__ >= 13 || defined(__x86_64__))
template <>
struct TypeOf<_Float16> : std::integral_constant<stagescope_type, STAGESCOPE_FLOAT16> {};
#endif

namespace detail {

constexpr size_t kMaxDimensions = 16;

struct Text {
  Text(const char* chars) : text(chars) {}
  Text(const std::string& string) : text(string.c_str()) {}
  const char* text;
};

// As std::uncaught_exceptions, which would be a third of what a stage costs. The count follows one
// pointer in a structure that the Itanium C++ ABI lays out.
inline int UncaughtExceptions() {
#if defined(__GLIBCXX__) && !defined(__CUDACC__)
  static thread_local const char* globals = nullptr;
  if (globals == nullptr) globals = reinterpret_cast<const char*>(abi::__cxa_get_globals());
  int count = 0;
  __builtin_memcpy(&count, globals + sizeof(void*), sizeof count);
  return count;
#else
  return std::uncaught_exceptions();
#endif
}

// Any integer, so that a braced list may mix int and size_t.
struct Integer {
  template <class T, class = std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>>>
  Integer(T number) : value(static_cast<int64_t>(number)) {}
  operator int64_t() const { return value; }
  int64_t value;
};

// One item for each axis. It counts those that it has no room for, so that they are reported.
template <class Item, class Given = Item>
struct PerAxis {
  PerAxis() {}  // NOLINT(modernize-use-equals-default): `= default` would zero the items.
  PerAxis(std::initializer_list<Given> given) { Assign(given); }
  template <class Range, class = decltype(std::begin(std::declval<const Range&>()))>
  PerAxis(const Range& given) {
    Assign(given);
  }
  template <class Range>
  void Assign(const Range& given) {
    for (const auto& item : given) {
      if (count < kMaxDimensions) items[count] = static_cast<Item>(item);
      ++count;
    }
  }
  [[nodiscard]] const Item* data() const { return count == 0 ? nullptr : items.data(); }

  std::array<Item, kMaxDimensions> items;
  size_t count = 0;
  bool stated = true;
};
using Extents = PerAxis<int64_t, Integer>;

// An empty list here means that no extents were given, where {} means a single cell.
inline Extents Unstated(std::initializer_list<Integer> given = {}) {
  Extents extents(given);
  extents.stated = extents.count > 0;
  return extents;
}

// A vector that is marked as an output, and where its cells were at the time.
struct Watch {
  bool (*has_moved)(const Watch&);
  const void* vector;
  const void* data;
  size_t size;
  std::string name;
  Watch* next;
};

// The base of an array that is known by a handle; see opencl::Buffer.
struct Handle {
  void* buffer = nullptr;
  uint64_t byte_offset = 0;
};

template <class T>
struct IsVector : std::false_type {};
template <class T, class Allocator>
struct IsVector<std::vector<T, Allocator>> : std::true_type {};

struct Meta {
  template <class T>
  Meta(Text key, const T& value) : raw{key.text, STAGESCOPE_META_INTEGER, 0, 0, nullptr} {
    if constexpr (std::is_floating_point_v<T>) {
      raw.kind = STAGESCOPE_META_REAL;
      raw.real = static_cast<double>(value);
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      if constexpr (std::is_same_v<T, bool>) raw.kind = STAGESCOPE_META_BOOL;
      raw.integer = static_cast<int64_t>(value);
    } else {
      raw.kind = STAGESCOPE_META_TEXT;
      raw.text = Text(value).text;
    }
  }
  stagescope_meta raw;
};

struct Site {
  explicit Site(const char* in_file = __builtin_FILE(), int at_line = __builtin_LINE(),
                const char* in_function = __builtin_FUNCTION())
      : file(in_file), function(in_function), line(at_line) {}
  [[nodiscard]] stagescope_stage Mark(Text name, std::initializer_list<Meta> meta,
                                      stagescope_call parent) const {
    static_assert(sizeof(Meta) == sizeof(stagescope_meta));
    const auto* raw = reinterpret_cast<const stagescope_meta*>(meta.begin());
    return {sizeof(stagescope_stage), name.text, raw, meta.size(), file, function, line, parent, 0};
  }

  const char* file;
  const char* function;
  int line;
};

}  // namespace detail

class STAGESCOPE_VARIANT_ Stage;

// What else is known of a field: stagescope::Layout().halo(2).fill(-999).
class Layout {
 public:
  Layout() {}  // NOLINT(modernize-use-equals-default): `= default` would zero the lists.

  // The first index is the fastest, as in Fortran.
  Layout& column_major() { return Set(column_major_, true); }
  // In elements; they may be negative or zero.
  Layout& strides(const detail::Extents& strides) { return Set(strides_, strides); }
  Layout& axes(const detail::PerAxis<const char*>& names) { return Set(axes_, names); }
  Layout& lower_bounds(const detail::Extents& bounds) { return Set(lower_bounds_, bounds); }
  // The same width at both ends of every axis.
  Layout& halo(int64_t width) { return Set(halo_, width); }
  // The widths at the lower and at the upper end of each axis.
  Layout& halo(const detail::Extents& lower, const detail::Extents& upper) {
    return Set(halo_lower_, lower).Set(halo_upper_, upper);
  }
  // The array that ranks or blocks share, and the index in it of the first cell that is not halo.
  // Neither has an entry for a block axis.
  Layout& global(const detail::Extents& shape, const detail::Extents& start) {
    return Set(global_shape_, shape).Set(global_start_, start);
  }
  // `axis` holds a block at a time, and `block_axis`, if there is one, counts the blocks. All but
  // the first `length` cells along them are padding.
  Layout& blocked(int axis, detail::Integer length, int block_axis = -1) {
    return Set(is_blocked_, true).Set(blocks_, stagescope_blocks{axis, block_axis, length});
  }
  template <class T>
  Layout& fill(T value) {
    static_assert(std::is_arithmetic_v<T>, "a fill value is a real number");
    if constexpr (std::is_integral_v<T>) integer_fill_ = static_cast<int64_t>(value);
    fill_kind_ = std::is_integral_v<T> ? Fill::kInteger : Fill::kReal;
    return Set(real_fill_, static_cast<double>(value));
  }

 private:
  friend class Stage;
  enum class Fill : uint8_t { kNone, kInteger, kReal };

  template <class T>
  Layout& Set(T& member, const T& value) {
    member = value;
    return *this;
  }

  bool column_major_ = false;
  Fill fill_kind_ = Fill::kNone;
  int64_t integer_fill_ = 0;
  double real_fill_ = 0;
  int64_t halo_ = 0;
  detail::Extents strides_;
  detail::PerAxis<const char*> axes_;
  detail::Extents lower_bounds_;
  detail::Extents halo_lower_;
  detail::Extents halo_upper_;
  detail::Extents global_shape_;
  detail::Extents global_start_;
  bool is_blocked_ = false;
  stagescope_blocks blocks_{0, -1, 0};
};

// One call of a stage, from construction to destruction or end(). If an exception unwinds it, the
// call is marked failed and its outputs are not read. Any thread may add fields.
//
// A field is a host or CUDA pointer with row-major extents; or a contiguous container, which
// without extents is one-dimensional; or a single number.
class STAGESCOPE_VARIANT_ Stage {
 public:
  using MetaList = std::initializer_list<detail::Meta>;

  explicit Stage(detail::Text name, MetaList meta = {}, detail::Site site = detail::Site()) {
    if (stagescope_is_recording() != 0) Begin(0, name, meta, site);
  }
  // For a worker thread, which does not otherwise know the stage that it works for.
  Stage(const Stage& parent, detail::Text name, MetaList meta = {},
        detail::Site site = detail::Site()) {
    if (stagescope_is_recording() != 0) Begin(parent.call_, name, meta, site);
  }
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage() {
    if (call_ == 0 || ended_) return;
    Finish(detail::UncaughtExceptions() > exceptions_);
  }

  // Captured now.
  template <class Data>
  void input(detail::Text name, Data&& data, const detail::Extents& shape = detail::Unstated(),
             const Layout& layout = {}) const {
    if (call_ != 0) Add(STAGESCOPE_AS_INPUT, name, data, shape, layout);
  }
  // Captured when the stage ends, so the array must outlive the stage and not move.
  template <class Data>
  void output(detail::Text name, Data&& data, const detail::Extents& shape = detail::Unstated(),
              const Layout& layout = {}) const {
    RequireLasting<Data>();
    if (call_ != 0) Add(STAGESCOPE_AS_OUTPUT, name, data, shape, layout);
  }
  // Both an input and an output.
  template <class Data>
  void inout(detail::Text name, Data&& data, const detail::Extents& shape = detail::Unstated(),
             const Layout& layout = {}) const {
    RequireLasting<Data>();
    if (call_ != 0) Add(STAGESCOPE_AS_INOUT, name, data, shape, layout);
  }
  // An output that is captured now: for an array that will move, or die before the stage does.
  template <class Data>
  void output_now(detail::Text name, Data&& data, const detail::Extents& shape = detail::Unstated(),
                  const Layout& layout = {}) const {
    // Writing to a temporary would isolate nothing.
    using Seen = std::conditional_t<std::is_lvalue_reference_v<Data>, Data, const Data>;
    if (call_ != 0) Add(STAGESCOPE_AS_OUTPUT_NOW, name, static_cast<Seen&>(data), shape, layout);
  }

  // For the profile: the stage's kind, and bytes or operations to add to those that it handles.
  void declare(stagescope_kind kind, uint64_t bytes = 0, uint64_t operations = 0) const {
    if (call_ != 0) stagescope_declare(call_, kind, bytes, operations);
  }

  // A flag, size, text, vector such as dim3, or container of numbers: for reports of failures, and
  // for `show`. It is not compared.
  template <class T>
  void state(detail::Text name, const T& value) const {
    if (call_ == 0) return;
    const stagescope_value_ described = detail::Describe(value);
    stagescope_set_value_(call_, name.text, &described);
  }

  // Ends the stage before its scope does.
  void end() {
    ended_ = true;
    if (call_ != 0) Finish(false);
  }

  // For the functions of stagescope.h.
  [[nodiscard]] stagescope_call handle() const { return call_; }

 private:
  template <class Data>
  static constexpr void RequireLasting() {
    using Plain = std::remove_reference_t<Data>;
    static_assert(std::is_lvalue_reference_v<Data> || std::is_pointer_v<Plain> ||
                      std::is_base_of_v<detail::Handle, Plain>,
                  "a temporary is gone when the stage ends: use output_now, or pass a pointer");
  }

  // Reading a vector that has been resized or replaced would read freed memory.
  static bool AnyHasMoved(stagescope_call call, detail::Watch* watches, bool unwinding) {
    bool moved = false;
    while (const std::unique_ptr<detail::Watch> watch{watches}) {
      watches = watch->next;
      if (unwinding || !watch->has_moved(*watch)) continue;
      stagescope_misuse_(call, watch->name.c_str(),
                         "its vector moved or changed size before the stage ended; use output_now");
      moved = true;
    }
    return moved;
  }

  void Finish(bool unwinding) {
    const bool moved =
        watches_ != nullptr && AnyHasMoved(call_, std::exchange(watches_, nullptr), unwinding);
    if (moved || unwinding) {
      stagescope_fail(call_);
    } else {
      stagescope_end(call_);
    }
  }

  template <class Vector>
  void WatchVector(detail::Text name, const Vector& vector) const {
    const auto has_moved = [](const detail::Watch& watch) {
      const auto& now = *static_cast<const Vector*>(watch.vector);
      return now.data() != watch.data || now.size() != watch.size;
    };
    auto* watch = new detail::Watch{
        has_moved, &vector, vector.data(), vector.size(), name.text == nullptr ? "" : name.text,
        nullptr};
    watch->next = __atomic_exchange_n(&watches_, watch, __ATOMIC_ACQ_REL);
  }

  void Begin(stagescope_call parent, detail::Text name, MetaList meta, const detail::Site& site) {
    const stagescope_stage stage = site.Mark(name, meta, parent);
    exceptions_ = detail::UncaughtExceptions();
    SetCall(stagescope_begin(&stage));
  }

  template <class Data>
  void Add(int32_t role, detail::Text name, Data& data, const detail::Extents& shape,
           const Layout& layout) const {
    if constexpr (std::is_pointer_v<Data>) {
      if (shape.stated) {
        AddCells(role, name, data, shape, layout, SIZE_MAX);
      } else {
        stagescope_misuse_(call_, name.text, "a pointer needs extents; {} is a single cell");
      }
    } else if constexpr (std::is_base_of_v<detail::Handle, Data>) {
      if (shape.stated) {
        AddCells(role, name, static_cast<typename Data::Cell*>(nullptr), shape, layout, SIZE_MAX,
                 data);
      } else {
        stagescope_misuse_(call_, name.text, "a buffer needs extents; {} is a single cell");
      }
    } else if constexpr (std::is_array_v<Data>) {
      using Cell = std::remove_all_extents_t<Data>;
      AddCells(
          role, name, reinterpret_cast<Cell*>(&data),
          shape.count > 0 ? shape : ShapeOf<Data>(std::make_index_sequence<std::rank_v<Data>>()),
          layout, sizeof(Data) / sizeof(Cell));
    } else if constexpr (detail::IsContainer<Data>::value) {
      if constexpr (detail::IsVector<std::remove_const_t<Data>>::value) {
        if ((role & STAGESCOPE_AS_OUTPUT) != 0 && !ended_) WatchVector(name, data);
      }
      const auto size = static_cast<size_t>(std::size(data));
      AddCells(role, name, std::data(data), shape.count > 0 ? shape : detail::Extents{size}, layout,
               size);
    } else {
      AddCells(role, name, &data, shape, layout, 1);
    }
  }

  template <class Array, size_t... kAxes>
  static detail::Extents ShapeOf(std::index_sequence<kAxes...> /*axes*/) {
    return {std::extent_v<Array, kAxes>...};
  }

  static const char* Fault(const detail::Extents& shape, const Layout& layout, size_t available) {
    if (shape.count > detail::kMaxDimensions) return "it is over the limit of 16 dimensions";
    for (const size_t count :
         {layout.strides_.count, layout.axes_.count, layout.lower_bounds_.count,
          layout.halo_lower_.count, layout.halo_upper_.count}) {
      if (count != 0 && count != shape.count) return "its Layout has the wrong number of axes";
    }
    const size_t global_axes = shape.count - (layout.blocks_.block_axis == -1 ? 0 : 1);
    for (const size_t count : {layout.global_shape_.count, layout.global_start_.count}) {
      if (count != 0 && count != global_axes)
        return "its global array has the wrong number of axes";
    }
    size_t cells = 1;
    for (size_t axis = 0; axis < shape.count; ++axis) {
      if (shape.items[axis] < 0) return nullptr;  // The recorder reports it, with the shape.
      cells *= static_cast<size_t>(shape.items[axis]);
    }
    const bool overruns = layout.strides_.count == 0 && cells > available;
    return overruns ? "its shape has more cells than its container holds" : nullptr;
  }

  template <class T>
  void AddCells(int32_t role, detail::Text name, T* data, const detail::Extents& shape,
                const Layout& layout, size_t available, detail::Handle handle = {}) const {
    using Cell = std::remove_cv_t<T>;
    const char* fault = Fault(shape, layout, available);
    Cell fill{};
    if constexpr (std::is_integral_v<Cell>) {
      fill = static_cast<Cell>(layout.fill_kind_ == Layout::Fill::kInteger
                                   ? layout.integer_fill_
                                   : static_cast<int64_t>(layout.real_fill_));
    } else if constexpr (TypeOf<Cell>::value == STAGESCOPE_COMPLEX64 &&
                         std::is_constructible_v<Cell, float>) {
      fill = static_cast<Cell>(static_cast<float>(layout.real_fill_));
    } else if constexpr (std::is_constructible_v<Cell, double>) {
      fill = static_cast<Cell>(layout.real_fill_);
    } else if (layout.fill_kind_ != Layout::Fill::kNone) {
      fault = "its type cannot be made from the fill value";
    }
    if (fault != nullptr) {
      stagescope_misuse_(call_, name.text, fault);
      return;
    }
    std::array<int64_t, detail::kMaxDimensions> strides{};
    std::array<int64_t, 2 * detail::kMaxDimensions> halo{};
    for (size_t axis = 0; axis < shape.count; ++axis) {
      const auto item = [axis](const detail::Extents& list, int64_t otherwise) {
        return list.count > 0 ? list.items[axis] : otherwise;
      };
      strides[axis] = item(layout.strides_, 0) * static_cast<int64_t>(sizeof(Cell));
      halo[2 * axis] = item(layout.halo_lower_, layout.halo_);
      halo[(2 * axis) + 1] = item(layout.halo_upper_, layout.halo_);
    }
    const stagescope_field field = {sizeof(stagescope_field),
                                    name.text,
                                    data,
                                    TypeOf<Cell>::value,
                                    static_cast<int32_t>(shape.count),
                                    shape.data(),
                                    layout.strides_.count > 0 ? strides.data() : nullptr,
                                    layout.axes_.data(),
                                    layout.lower_bounds_.data(),
                                    halo.data(),
                                    layout.fill_kind_ == Layout::Fill::kNone ? nullptr : &fill,
                                    (layout.column_major_ ? uint64_t{STAGESCOPE_COLUMN_MAJOR} : 0) |
                                        (std::is_const_v<T> ? uint64_t{STAGESCOPE_READ_ONLY} : 0),
                                    handle.buffer,
                                    handle.byte_offset,
                                    {},
                                    layout.global_shape_.data(),
                                    layout.global_start_.data(),
                                    layout.is_blocked_ ? &layout.blocks_ : nullptr};
    stagescope_capture(call_, role, &field);
  }

#ifdef STAGESCOPE_DISABLE
  static constexpr stagescope_call call_ = 0;
  void SetCall(stagescope_call /*call*/) {}
#else
  stagescope_call call_ = 0;
  void SetCall(stagescope_call call) { call_ = call; }
#endif
  mutable detail::Watch* watches_ = nullptr;
  int exceptions_ = 0;
  bool ended_ = false;
};

}  // namespace stagescope

// STAGESCOPE_INPUT(stage, variable, extents...) names the field after the variable.
#define STAGESCOPE_INPUT(stage, ...) STAGESCOPE_MARK_((stage).input, __VA_ARGS__, )
#define STAGESCOPE_OUTPUT(stage, ...) STAGESCOPE_MARK_((stage).output, __VA_ARGS__, )
#define STAGESCOPE_INOUT(stage, ...) STAGESCOPE_MARK_((stage).inout, __VA_ARGS__, )
#define STAGESCOPE_OUTPUT_NOW(stage, ...) STAGESCOPE_MARK_((stage).output_now, __VA_ARGS__, )
#define STAGESCOPE_STATE(stage, variable) (stage).state(#variable, variable)
#define STAGESCOPE_MARK_(method, variable, ...) \
  method(#variable, variable, ::stagescope::detail::Unstated({__VA_ARGS__}))

#endif  // STAGESCOPE_STAGESCOPE_HPP
