#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string>
#include <string_view>
#include <type_traits>

#include <algorithm>
#include "base/error.hpp"

// The encodings of numbers and text inside an event. Encoder and Decoder have the same members, so
// that one function can describe an event for both.
namespace stagescope {

inline uint64_t ZigZag(int64_t number) {
  return (static_cast<uint64_t>(number) << 1U) ^ (number < 0 ? ~uint64_t{0} : 0);
}

class Encoder {
 public:
  explicit Encoder(std::string& out) : out_(out) {}

  template <class T>
  void Unsigned(const T& number, uint64_t /*largest*/ = 0) {
    auto bits = static_cast<uint64_t>(number);
    if (bits < 0x80) {
      out_ += static_cast<char>(bits);
      return;
    }
    std::array<char, 10> bytes;
    size_t size = 0;
    for (; bits >= 0x80; bits >>= 7U) bytes[size++] = static_cast<char>(bits | 0x80U);
    bytes[size++] = static_cast<char>(bits);
    out_.append(bytes.data(), size);
  }
  void Signed(const int64_t& number) { Unsigned(ZigZag(number)); }
  void Bytes(const void* data, size_t size) { out_.append(static_cast<const char*>(data), size); }
  void Text(std::string_view text) {
    Unsigned(text.size());
    out_ += text;
  }
  template <class Items, class Each>
  void List(const Items& items, Each each) {
    Unsigned(items.size());
    for (const auto& item : items) each(item);
  }
  template <class Maybe, class Each>
  void Optional(const Maybe& maybe, Each each) {
    Unsigned(maybe.has_value());
    if (maybe) each(*maybe);
  }
  // The same at the end of a payload, where it takes no byte if it is absent. Tags ascend from 1.
  template <class Maybe, class Each>
  void Tail(const Maybe& maybe, Each each, char tag = 1) {
    if (!maybe) return;
    out_.push_back(tag);
    each(*maybe);
  }

 private:
  std::string& out_;
};

class Decoder {
 public:
  explicit Decoder(std::string_view payload) : rest_(payload) {}

  [[nodiscard]] bool empty() const { return rest_.empty(); }

  template <class T>
  [[gnu::always_inline]] void Unsigned(T& number, uint64_t largest = ~uint64_t{0}) {
    uint64_t bits = 0;
    size_t size = 0;
    for (uint8_t byte = 0x80; byte >= 0x80; ++size) {
      if (size == std::min<size_t>(rest_.size(), 10))
        Refuse(size == 10 ? "a number is too long" : "it ends too early");
      byte = static_cast<uint8_t>(rest_[size]);
      bits |= uint64_t{byte & 0x7FU} << (7 * size);
    }
    rest_.remove_prefix(size);
    number = static_cast<T>(bits);
    if (bits > largest || static_cast<uint64_t>(number) != bits) Refuse("a number is out of range");
  }
  void Signed(int64_t& number) {
    uint64_t bits = 0;
    Unsigned(bits);
    number = static_cast<int64_t>((bits >> 1U) ^ (0 - (bits & 1U)));
  }
  void Bytes(void* data, size_t size) { std::memcpy(data, Take(size).data(), size); }
  template <class String>
  void Text(String& text) {
    size_t size = 0;
    Unsigned(size);
    text = Take(size);
  }
  template <class Items, class Each>
  void List(Items& items, Each each) {
    size_t count = 0;
    Unsigned(count, rest_.size());
    items.clear();
    for (size_t i = 0; i < count; ++i) each(items.emplace_back());
  }
  template <class Maybe, class Each>
  void Optional(Maybe& maybe, Each each) {
    bool present = false;
    Unsigned(present);
    maybe.reset();
    if (present) each(maybe.emplace());
  }
  template <class Maybe, class Each>
  void Tail(Maybe& maybe, Each each, char tag = 1) {
    maybe.reset();
    if (!rest_.starts_with(tag)) return;
    Take(1);
    each(maybe.emplace());
  }

 private:
  // Out of line, so that the decoding of a number is small enough to inline.
  [[noreturn, gnu::noinline, gnu::cold]] static void Refuse(const char* fault) {
    throw DamageError(fault);
  }
  std::string_view Take(size_t size) {
    if (size > rest_.size()) Refuse("it ends too early");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::string_view rest_;
};

}  // namespace stagescope
