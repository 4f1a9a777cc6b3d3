// A table of numbers as text: a field for each column if it has a header, and else one array.
#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "base/transformed.hpp"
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
    if (!comments_.empty()) file.attributes.push_back({"comments", comments_});
    if (!units_.empty()) {
      file.AddText("units",
                   Transformed(units_, [](const Row& row) { return Join(row.cells, ","); }));
    }
    const auto is_apart = [](const TextColumn& column) {
      return column.is_text() || (column.has_only_integers && column.has_long_integer);
    };
    if (header_.cells.empty() && (std::ranges::none_of(columns_, is_apart) ||
                                  std::ranges::all_of(columns_, &TextColumn::is_integer))) {
      AddWhole(file);
    } else {
      AddColumns(file);
    }
    return file;
  }

 private:
  // Those of %g, and of a stream in C++.
  static constexpr int kLeastDefaultDigits = 6;

  // A column of 0.0 or 0.001 looks fixed. Only a last zero in one of its format proves that, and
  // beside columns that drop theirs, it is more likely one of those.
  [[nodiscard]] std::vector<PrintedDigits> DigitsOfColumns() const {
    std::optional<int> free;
    std::vector<PrintedDigits> proved;
    for (const TextColumn& column : columns_) {
      const auto fixed = column.FixedFormat();
      if (!fixed) free = std::max({free.value_or(kLeastDefaultDigits), column.most_significant()});
      if (fixed && column.has_padding && std::ranges::count(proved, *fixed) == 0)
        proved.push_back(*fixed);
    }
    return Transformed(columns_, [&](const TextColumn& column) {
      auto fixed = column.FixedFormat();
      if (fixed && (column.has_only_integers || std::ranges::count(proved, *fixed) > 0))
        return *fixed;
      if (!fixed || free)
        return PrintedDigits{.significant = std::max(free.value_or(0), column.most_significant())};
      fixed->is_sure = false;
      return *fixed;
    });
  }

  [[nodiscard]] Error Fault(size_t line, const std::string& cause) const {
    return Error{Quoted(path_) + " cannot be read as a table: line " + std::to_string(line) + " " +
                 cause};
  }

  // A label may start as a comment does.
  [[nodiscard]] bool IsData(const Row& comment) const {
    const size_t count = columns_.empty() ? header_.cells.size() : columns_.size();
    return comment.cells.size() == count && count > 1 && rows_.separator() != ' ' &&
           (columns_.empty() ? !IsNumber(std::string(Trimmed(comment.cells[0].substr(1))))
                             : columns_[0].words > 0) &&
           std::ranges::any_of(comment.cells, IsNumber);
  }

  void Take(const Row& row) {
    if (row.is_comment && !IsData(row)) {
      comments_ += Join(row.cells, " ") + "\n";
    } else if (UsedCells(row) == 0 && row.cells.size() > 1) {
      // A spreadsheet keeps the separators of an empty row.
      if (!columns_.empty() || row.cells.size() == UsedCells(header_)) ++empty_rows_;
    } else if (!columns_.empty() || IsFirstOfData(row)) {
      Add(row);
    }
  }

  void Add(const Row& row) {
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
    data_lines_.push_back(row.line);
  }

  // Of the lines without a number, the header may follow titles, and be followed by units.
  bool IsFirstOfData(const Row& row) {
    const auto is_value = [](const std::string& cell) {
      return IsNumber(cell) || cell.starts_with("**") || (!cell.empty() && IsMissingCell(cell));
    };
    // pandas numbers the columns that have no names, after the one of its index.
    const bool is_numbered = header_.cells.empty() && row.cells.size() > 1 &&
                             row.cells[0].empty() && row.cells[1] == "0" &&
                             row.cells.back() == std::to_string(row.cells.size() - 2);
    if (is_numbered || (std::ranges::none_of(row.cells, is_value) && UsedCells(row) > 0)) {
      if (row.cells.size() > 1 && header_.cells.size() == row.cells.size() &&
          UsedCells(header_) == row.cells.size()) {
        units_.push_back(row);
        return false;
      }
      if (!header_.cells.empty()) comments_ += Join(header_.cells, " ") + "\n";
      header_ = row;
      empty_rows_ = 0;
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
    // Those with words only where this row has them are data, whose numbers are missing.
    const auto is_data = [&](const Row& earlier) {
      return std::ranges::equal(earlier.cells, row.cells, [](const auto& above, const auto& own) {
        return above.empty() || !IsNumber(own);
      });
    };
    if (std::ranges::all_of(units_, is_data)) {
      for (const Row& earlier : std::exchange(units_, {})) Add(earlier);
    }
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
          line > 0 && column.words == 0 && (has_point || !has_decimal_comma)) {
        throw Fault(
            line,
            "has " + Quoted(text) +
                ", whose comma may be a decimal point or group thousands. Write it without one");
      }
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

  void AddWhole(VariableFile& file) const {
    FieldInfo field{.name = std::filesystem::path(path_).stem(),
                    .shape = {static_cast<int64_t>(row_count_), std::ssize(columns_)}};
    if (columns_.size() == 1) field.shape.pop_back();
    field.digits = DigitsOfColumns();
    // Of a wide one, the columns are one quantity.
    if (columns_.size() > kMostQuantities &&
        std::ranges::count(field.digits, field.digits[0]) == std::ssize(columns_))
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

  void AddColumns(VariableFile& file) {
    std::vector<std::vector<std::string>> labels(columns_.size());
    if (std::ranges::any_of(columns_, &TextColumn::is_text)) {
      rows_.ForEach([&](const Row& row) {
        if (!std::ranges::binary_search(data_lines_, row.line)) return;
        for (size_t i = 0; i < columns_.size(); ++i) {
          if (columns_[i].is_text()) labels[i].push_back(i < row.cells.size() ? row.cells[i] : "");
        }
      });
    }
    const std::vector<PrintedDigits> digits = DigitsOfColumns();
    std::set<std::string> taken;
    if (!units_.empty()) taken.insert("units");
    for (size_t i = 0; i < columns_.size(); ++i) {
      TextColumn& column = columns_[i];
      const std::string position = "column_" + std::to_string(i + 1);
      std::string name =
          header_.cells.empty() || header_.cells[i].empty() ? position : header_.cells[i];
      if (!taken.insert(name).second) name += " (" + position + ")";
      const FieldInfo field{
          .name = name, .shape = {static_cast<int64_t>(row_count_)}, .digits = {digits[i]}};
      if (column.is_text()) {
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
  std::string comments_;
  std::vector<Row> units_;
  std::vector<size_t> data_lines_;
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
