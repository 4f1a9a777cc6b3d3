#pragma once

#include <cstdint>
#include <stdexcept>
#include <utility>

#include "base/layout.hpp"

// The JSON library would cast any number, even 2.5 or 1e51.
namespace stagescope {

// A fault in a JSON file, before the name of the file is put in front of it.
class MalformedJson : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class Integer, class Json>
Integer IntegerOf(const Json& number) {
  const bool fits =
      number.is_number_unsigned()
          ? std::in_range<Integer>(number.template get<uint64_t>())
          : number.is_number_integer() && std::in_range<Integer>(number.template get<int64_t>());
  if (!fits) throw MalformedJson(number.dump().substr(0, 40) + " is not a whole number in range");
  return number.template get<Integer>();
}

template <class Json>
Shape ExtentsOf(const Json& list) {
  if (!list.is_array()) throw MalformedJson("a shape is not a list");
  Shape shape;
  for (const Json& extent : list) shape.push_back(IntegerOf<int64_t>(extent));
  return shape;
}

}  // namespace stagescope
