#pragma once

#include <algorithm>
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
  // For the viewer: coloured, and with links.
  static Style ForPage();

  // A text that leads to a capture. Its code is '@' and that number.
  [[nodiscard]] std::string Link(std::string_view text, uint32_t capture) const {
    return has_links_ ? Paint("@" + std::to_string(capture), text) : std::string(text);
  }
  [[nodiscard]] std::string Bold(std::string_view text) const { return Paint("1", text); }
  [[nodiscard]] std::string Dim(std::string_view text) const { return Paint("2", text); }
  [[nodiscard]] std::string Good(std::string_view text) const { return Paint("1;32", text); }
  [[nodiscard]] std::string Doubtful(std::string_view text) const { return Paint("1;33", text); }
  [[nodiscard]] std::string Bad(std::string_view text) const { return Paint("1;31", text); }

 private:
  [[nodiscard]] std::string Paint(std::string_view code, std::string_view text) const;

  bool coloured_;
  bool has_links_ = false;
};

class Table {
 public:
  // One letter for each column: 'l' or 'r'. Further columns take the last letter.
  explicit Table(std::string alignment) : alignment_(std::move(alignment)) {}
  Table(std::string alignment, Words headings)
      : alignment_(std::move(alignment)), rows_{std::move(headings)}, has_headings_(true) {}

  void Add(std::vector<std::string> row) { rows_.push_back(std::move(row)); }
  [[nodiscard]] std::string Text(std::string_view indent = "") const;
  [[nodiscard]] const std::vector<Words>& rows() const { return rows_; }
  [[nodiscard]] bool has_headings() const { return has_headings_; }
  [[nodiscard]] bool IsLeftAligned(size_t column) const {
    return alignment_[std::min(column, alignment_.size() - 1)] == 'l';
  }
  // 0 for a column that is empty, and so is left out.
  [[nodiscard]] std::vector<size_t> Widths() const;

 private:
  std::string alignment_;
  std::vector<Words> rows_;
  bool has_headings_ = false;
};

// Characters, leaving out the codes of a Style and the continuation bytes of UTF-8.
size_t TextWidth(std::string_view text);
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
