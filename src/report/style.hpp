#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/element_type.hpp"
#include "trace/field.hpp"

// The small pieces that every text report is made of.
namespace stagescope {

using Words = std::vector<std::string>;
using Lines = std::vector<std::string>;

class Style {
 public:
  explicit Style(bool coloured = false) : coloured_(coloured) {}
  // Coloured if the descriptor is a terminal and NO_COLOR is not set.
  static Style For(int descriptor);
  static Style ForOutput();

  [[nodiscard]] std::string Bold(std::string_view text) const { return Paint("1", text); }
  [[nodiscard]] std::string Dim(std::string_view text) const { return Paint("2", text); }
  [[nodiscard]] std::string Good(std::string_view text) const { return Paint("1;32", text); }
  [[nodiscard]] std::string Doubtful(std::string_view text) const { return Paint("1;33", text); }
  [[nodiscard]] std::string Bad(std::string_view text) const { return Paint("1;31", text); }

 private:
  [[nodiscard]] std::string Paint(std::string_view code, std::string_view text) const;

  bool coloured_;
};

class Table {
 public:
  // One letter for each column: 'l' or 'r'. Further columns take the last letter.
  explicit Table(std::string alignment) : alignment_(std::move(alignment)) {}

  void Add(std::vector<std::string> row) { rows_.push_back(std::move(row)); }
  [[nodiscard]] std::string Text(std::string_view indent = "") const;

 private:
  std::string alignment_;
  std::vector<std::vector<std::string>> rows_;
};

// "393,216"
std::string Grouped(uint64_t number);
// "1 call", "2,000 calls"
std::string Counted(uint64_t number, std::string_view noun);
// "3.1e-02", or a whole number below a million as it is.
std::string Brief(double number);
// "0.0123", "12.3" or "1230"
std::string ThreeDigits(double number);
// "12.3 ms"
std::string TimeText(double seconds);
// "12.3%" for 0.123
std::string Percent(double share);
std::string ByteSize(uint64_t bytes);
// Exactly enough digits to tell it from any other value of its type.
std::string ValueText(const Value& value);
// At most `digits` significant digits; integers keep all of theirs.
std::string ValueText(const Value& value, int digits);
// "float64[64,32]"
std::string TypeText(const FieldInfo& field);

}  // namespace stagescope
