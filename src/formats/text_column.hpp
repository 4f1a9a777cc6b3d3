#pragma once

#include <algorithm>
#include <climits>
#include <string>
#include <vector>

#include "trace/field.hpp"

namespace stagescope {

// Collects the cells of one column of a table, and how they were printed.
struct TextColumn {
  struct Cell {
    size_t line = 0;  // 0 for none.
    std::string text;
  };

  std::vector<double> reals;      // NaN for a cell that is missing, or is no number.
  std::vector<int64_t> integers;  // As long as every cell is one.
  uint64_t numbers = 0;
  uint64_t words = 0;
  Cell first_word;
  Cell first_grouped;  // Such as 1,234.
  bool has_decimal_comma = false;
  bool has_point = false;
  bool has_leading_zero = false;
  bool has_only_integers = true;  // Apart from missing cells.
  bool has_long_integer = false;  // Which float64 would round.
  bool has_padding = false;       // A last zero that only a fixed format prints.

  void Add(const std::string& cell, size_t line);
  // Its cells are compared as they are written.
  [[nodiscard]] bool is_text() const {
    return words > 0 || (has_only_integers && has_long_integer && !is_integer());
  }
  [[nodiscard]] bool is_integer() const { return integers.size() == reals.size(); }
  // As %f or %e writes them. Otherwise zeros at the end were dropped, and tell nothing.
  [[nodiscard]] std::optional<PrintedDigits> FixedFormat() const;
  [[nodiscard]] int most_significant() const { return significant_.most; }

 private:
  struct Range {
    int least = INT_MAX;
    int most = 0;

    void Add(int count) { *this = {std::min(least, count), std::max(most, count)}; }
    [[nodiscard]] bool IsOne() const { return least == most; }
  };
  void CountDigits(std::string_view number);

  Range significant_;
  Range decimals_;
  bool has_exponent_ = false;
  bool lacks_exponent_ = false;
};

// Empty, or as R, pandas or a spreadsheet says that.
bool IsMissingCell(std::string_view cell);

}  // namespace stagescope
