// A table of numbers as text: a field for each column if it has a header, and else one array.
#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "formats/array_files.hpp"
#include "formats/text_column.hpp"
#include "formats/text_rows.hpp"

namespace stagescope {
namespace {

using Row = TextRows::Row;

bool IsNumber(const std::string& cell) { return ParseReal(TextRows::Plain(cell)).has_value(); }

std::string CountOf(size_t count, const std::string& noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

// Without the empty cells at its end.
size_t UsedCells(const Row& row) {
  size_t count = row.cells.size();
  while (count > 0 && row.cells[count - 1].empty()) --count;
  return count;
}

class TableReader {
 public:
  TableReader(std::string path, TextRows rows) : path_(std::move(path)), rows_(std::move(rows)) {}

  VariableFile Read() {
    rows_.ForEach([&](const Row& row) { Take(row); });
    while (columns_.size() > 1 && IsUnused(columns_.size() - 1)) columns_.pop_back();
    RefuseDoubts();
    VariableFile file{.format = "table of text", .pads_shapes = true};
    if (const std::string notes = titles_ + rows_.Comments(); !notes.empty())
      file.attributes.push_back({"comments", notes});
    int significant = kLeastDefaultDigits;
    for (const TextColumn& column : columns_) {
      if (!column.is_integer() && !column.has_fixed_format())
        significant = std::max(significant, column.most_significant());
    }
    const bool has_words = std::ranges::any_of(columns_, &TextColumn::words);
    if (header_.cells.empty() && !has_words) {
      AddWhole(significant, file);
    } else {
      AddColumns(significant, file);
    }
    return file;
  }

 private:
  // Those of %g, and of a stream in C++.
  static constexpr int kLeastDefaultDigits = 6;

  [[nodiscard]] Error Fault(size_t line, const std::string& cause) const {
    return Error{Quoted(path_) + " cannot be read as a table: line " + std::to_string(line) + " " +
                 cause};
  }

  void Take(const Row& row) {
    // A spreadsheet keeps the separators of an empty row. In one column, "" is a missing value.
    if (UsedCells(row) == 0 && (row.cells.size() > 1 || columns_.empty())) {
      if (!columns_.empty()) ++empty_rows_;
      return;
    }
    if (columns_.empty() && !IsFirstOfData(row)) return;
    if (row.cells.size() < first_row_used_ || UsedCells(row) > columns_.size() ||
        (row.cells.size() < columns_.size() - 1)) {
      throw Fault(row.line, "has " + CountOf(row.cells.size(), "cell") + ", and line " +
                                std::to_string(first_line_) + " has " +
                                std::to_string(columns_.size()) +
                                ". Give each row one whole line, and put # before other lines");
    }
    // Between rows it may be one of NaN, which pandas writes so.
    for (; empty_rows_ > 0; --empty_rows_) {
      for (TextColumn& column : columns_) column.Add("", row.line);
      ++row_count_;
    }
    static const std::string missing;
    for (size_t i = 0; i < columns_.size(); ++i)
      columns_[i].Add(i < row.cells.size() ? row.cells[i] : missing, row.line);
    ++row_count_;
  }

  // Of the lines without a number, the header may follow titles, and be followed by units.
  bool IsFirstOfData(const Row& row) {
    const auto is_value = [](const std::string& cell) {
      return IsNumber(cell) || cell.starts_with("**") || (!cell.empty() && IsMissingCell(cell));
    };
    if (std::ranges::none_of(row.cells, is_value)) {
      const bool is_units = row.cells.size() > 1 && UsedCells(header_) == row.cells.size();
      const Row other = is_units ? row : std::exchange(header_, row);
      if (!other.cells.empty()) titles_ += Join(other.cells, " ") + "\n";
      return false;
    }
    first_line_ = row.line;
    first_row_used_ = UsedCells(row);
    columns_.resize(row.cells.size());
    if (header_.cells.empty()) return true;
    // R names every column but that of the rows' names.
    if (header_.cells.size() + 1 == first_row_used_ && header_.cells.size() > 1)
      header_.cells.emplace(header_.cells.begin());
    if (header_.cells.size() < first_row_used_ || UsedCells(header_) > columns_.size()) {
      throw Fault(header_.line, "has " + CountOf(UsedCells(header_), "name") + " for the " +
                                    std::to_string(columns_.size()) +
                                    " columns below it. Put # before it if it is a title, and "
                                    "write decimals with a point");
    }
    header_.cells.resize(columns_.size());
    return true;
  }

  [[nodiscard]] bool IsUnused(size_t column) const {
    return columns_[column].numbers + columns_[column].words == 0 &&
           (header_.cells.empty() || header_.cells[column].empty());
  }

  void RefuseDoubts() const {
    if (columns_.empty()) throw Fault(header_.line, "is followed by no number");
    const bool has_decimal_comma =
        rows_.separator() == ';' || std::ranges::any_of(columns_, &TextColumn::has_decimal_comma);
    const bool has_point = std::ranges::any_of(columns_, &TextColumn::has_point);
    for (const TextColumn& column : columns_) {
      if (const auto& [line, text] = column.first_word;
          column.words > 0 && column.numbers >= column.words) {
        throw Fault(line, "has " + Quoted(text.substr(0, 60)) + " in a column of numbers. " +
                              (text.starts_with("**") ? "Widen the format that printed it"
                                                      : "Correct it, or put # before that line"));
      }
      if (const auto& [line, text] = column.first_grouped;
          line > 0 && column.words == 0 && (has_point || !has_decimal_comma))
        throw Fault(
            line,
            "has " + Quoted(text) +
                ", whose comma may be a decimal point or group thousands. Write it without one");
    }
    if (rows_.separator() == ',' && columns_.size() == 2 && header_.cells.empty() &&
        columns_[0].is_integer() && columns_[1].is_integer() && columns_[1].has_leading_zero) {
      throw Fault(first_line_,
                  "may be two integers, or one number with a decimal comma. Write decimals with a "
                  "point, or add a header");
    }
  }

  template <class Number>
  static void AddCells(FieldInfo field, std::vector<Number> cells, VariableFile& file) {
    field.type = std::is_integral_v<Number> ? ElementType::kInt64 : ElementType::kFloat64;
    if (std::is_integral_v<Number>) field.digits.clear();
    file.AddHeld(std::move(field), std::move(cells));
  }

  void AddWhole(int significant, VariableFile& file) const {
    FieldInfo field{.name = std::filesystem::path(path_).stem(),
                    .shape = {static_cast<int64_t>(row_count_), std::ssize(columns_)}};
    if (columns_.size() == 1) field.shape.pop_back();
    for (const TextColumn& column : columns_) field.digits.push_back(column.DigitsOr(significant));
    if (std::ranges::count(field.digits, field.digits[0]) == std::ssize(columns_))
      field.digits.resize(1);
    const auto interleave = [&](auto member) {
      std::remove_cvref_t<decltype(columns_[0].*member)> cells;
      cells.reserve(field.cells());
      for (size_t row = 0; row < row_count_; ++row) {
        for (const TextColumn& column : columns_) cells.push_back((column.*member)[row]);
      }
      AddCells(field, std::move(cells), file);
    };
    std::ranges::all_of(columns_, &TextColumn::is_integer) ? interleave(&TextColumn::integers)
                                                           : interleave(&TextColumn::reals);
    file.is_one_array = true;
  }

  void AddColumns(int significant, VariableFile& file) {
    std::vector<std::vector<std::string>> labels(columns_.size());
    if (std::ranges::any_of(columns_, &TextColumn::words)) {
      rows_.ForEach([&](const Row& row) {
        if (row.line < first_line_ || UsedCells(row) == 0) return;
        for (size_t i = 0; i < columns_.size(); ++i) {
          if (columns_[i].words > 0) labels[i].push_back(i < row.cells.size() ? row.cells[i] : "");
        }
      });
    }
    std::set<std::string> taken;
    for (size_t i = 0; i < columns_.size(); ++i) {
      TextColumn& column = columns_[i];
      const std::string position = "column_" + std::to_string(i + 1);
      std::string name =
          header_.cells.empty() || header_.cells[i].empty() ? position : header_.cells[i];
      if (!taken.insert(name).second) name += " (" + position + ")";
      const FieldInfo field{.name = name,
                            .shape = {static_cast<int64_t>(row_count_)},
                            .digits = {column.DigitsOr(significant)}};
      if (column.words > 0) {
        file.AddText(name, labels[i]);
      } else if (column.is_integer()) {
        AddCells(field, std::move(column.integers), file);
      } else {
        AddCells(field, std::move(column.reals), file);
      }
    }
  }

  std::string path_;
  TextRows rows_;
  std::string titles_;
  Row header_;
  std::vector<TextColumn> columns_;
  size_t row_count_ = 0;
  size_t first_line_ = 0;
  size_t first_row_used_ = 0;
  size_t empty_rows_ = 0;
};

}  // namespace

std::optional<VariableFile> ReadTextTable(const std::string& path) {
  auto rows = TextRows::Read(path);
  return rows ? std::optional(TableReader(path, std::move(*rows)).Read()) : std::nullopt;
}

}  // namespace stagescope
