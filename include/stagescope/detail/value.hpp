// Describes any C++ value to the recorder, which turns it into text when that is needed.
#ifndef STAGESCOPE_DETAIL_VALUE_HPP
#define STAGESCOPE_DETAIL_VALUE_HPP

#include <stagescope/stagescope.h>

#include <cstdint>
#include <iterator>
#include <string_view>
#include <type_traits>
#include <utility>

extern "C" {

enum stagescope_value_kind_ : int32_t {
  STAGESCOPE_VALUE_BYTES_,
  STAGESCOPE_VALUE_BOOL_,
  STAGESCOPE_VALUE_SIGNED_,
  STAGESCOPE_VALUE_UNSIGNED_,
  STAGESCOPE_VALUE_REAL_,
  STAGESCOPE_VALUE_POINTER_,
  STAGESCOPE_VALUE_TEXT_,
  STAGESCOPE_VALUE_LOCAL_MEMORY_  // Of `count` bytes, for an OpenCL kernel.
};

struct stagescope_value_ {
  int32_t kind;
  uint32_t item_size;
  uint64_t count;
  const void* data;
};

#ifdef STAGESCOPE_DISABLE
static inline void stagescope_set_value_(stagescope_call, const char*, const stagescope_value_*) {}
#else
STAGESCOPE_EXPORT_ void stagescope_set_value_(stagescope_call call, const char* name,
                                              const stagescope_value_* value);
#endif
}

namespace stagescope::detail {

template <class T, class = void>
struct IsContainer : std::false_type {};
template <class T>
struct IsContainer<T, std::void_t<decltype(std::data(std::declval<T&>()))>> : std::true_type {};

// The type of the numbers that fill T: those of dim3, float4, cl_int2 or std::complex, or T itself.
template <class T>
auto Items(const T& vector, int /*preferred*/)
    -> std::enable_if_t<sizeof(vector.s) == sizeof(T), std::decay_t<decltype(vector.s[0])>>;
template <class T>
auto Items(const T& vector, long /*next*/)
    -> std::enable_if_t<std::is_same_v<decltype(vector.x), decltype(vector.y)> &&
                            sizeof(T) <= 4 * sizeof(vector.x) &&
                            std::is_scalar_v<decltype(vector.x)>,
                        decltype(vector.x)>;
template <class T>
auto Items(const T& complex, long /*next*/) -> decltype(complex.imag());
template <class T>
auto Items(const T& value, ...) -> T;

template <class T>
constexpr stagescope_value_kind_ KindOf() {
  if constexpr (std::is_enum_v<T>) {
    return KindOf<std::underlying_type_t<T>>();
  } else if constexpr (std::is_same_v<T, bool>) {
    return STAGESCOPE_VALUE_BOOL_;
  } else if constexpr (std::is_integral_v<T>) {
    return std::is_signed_v<T> ? STAGESCOPE_VALUE_SIGNED_ : STAGESCOPE_VALUE_UNSIGNED_;
  } else if constexpr (std::is_floating_point_v<T>) {
    return STAGESCOPE_VALUE_REAL_;
  } else {
    return std::is_pointer_v<T> || std::is_null_pointer_v<T> ? STAGESCOPE_VALUE_POINTER_
                                                             : STAGESCOPE_VALUE_BYTES_;
  }
}

template <class Item>
stagescope_value_ DescribeItems(const void* data, size_t bytes) {
  constexpr stagescope_value_kind_ kKind = KindOf<Item>();
  // NOLINTNEXTLINE(bugprone-sizeof-expression): an item may well be a pointer.
  constexpr uint32_t kSize = kKind == STAGESCOPE_VALUE_BYTES_ ? 1 : sizeof(Item);
  return {kKind, kSize, bytes / kSize, data};
}

// Reads nothing but the value's own bytes, so it suits a kernel's argument.
template <class T>
stagescope_value_ DescribeBytes(const T& value) {
  using Item = decltype(Items(value, 0));
  // NOLINTNEXTLINE(bugprone-sizeof-expression)
  return DescribeItems<Item>(static_cast<const void*>(&value), sizeof(T));
}

template <class T>
stagescope_value_ Describe(const T& value) {
  // A pointer to chars that are not const is taken for a buffer, which may be on a device.
  if constexpr (std::is_same_v<T, const char*>) {
    if (value == nullptr) return DescribeBytes(value);
    return Describe(std::string_view(value));
  } else if constexpr (std::is_convertible_v<const T&, std::string_view> && !std::is_scalar_v<T>) {
    const std::string_view text = value;
    return {STAGESCOPE_VALUE_TEXT_, 1, text.size(), text.data()};
  } else if constexpr (IsContainer<const T>::value) {
    if constexpr (std::is_pointer_v<decltype(std::data(value))>) {
      using Item = std::remove_cv_t<std::remove_pointer_t<decltype(std::data(value))>>;
      return DescribeItems<Item>(std::data(value),
                                 static_cast<size_t>(std::size(value)) * sizeof(Item));
    } else {
      return DescribeBytes(value);
    }
  } else {
    return DescribeBytes(value);
  }
}

}  // namespace stagescope::detail

#endif  // STAGESCOPE_DETAIL_VALUE_HPP
