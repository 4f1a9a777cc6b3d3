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

  void Add(const std::string& cell, size_t line);
  [[nodiscard]] bool is_integer() const { return integers.size() == reals.size(); }
  // As %f or %e writes them. Otherwise zeros at the end were dropped, and tell nothing.
  [[nodiscard]] bool has_fixed_format() const {
    return decimals_.IsOne() || (significant_.IsOne() && !lacks_exponent_);
  }
  [[nodiscard]] int most_significant() const { return significant_.most; }
  // Without a fixed format it has `otherwise` significant digits.
  [[nodiscard]] PrintedDigits DigitsOr(int otherwise) const;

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
  bool lacks_exponent_ = false;
};

// Empty, or as R, pandas or a spreadsheet says that.
bool IsMissingCell(std::string_view cell);

}  // namespace stagescope
