#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stagescope {

// A text file as rows of cells: CSV with any usual separator, or columns between blanks.
class TextRows {
 public:
  struct Row {
    size_t line = 0;
    bool is_comment = false;
    std::vector<std::string> cells;  // Trimmed, and without their quotes.
  };

  // None if the file is not text, or its last lines hold no number. Throws Error.
  static std::optional<TextRows> Read(const std::string& path);

  // Leaves out blank lines.
  void ForEach(const std::function<void(const Row&)>& take) const;
  // The cell as a number is written in C, with a point for a decimal comma.
  static std::string Plain(std::string cell);
  [[nodiscard]] char separator() const { return separator_; }

 private:
  explicit TextRows(std::string text) : text_(std::move(text)) {}

  void ForEachLine(const std::function<void(size_t line, std::string_view)>& take) const;
  void Split(std::string_view line, std::vector<std::string>& cells) const;
  bool ChooseSeparator();

  std::string text_;
  char separator_ = ' ';  // Which stands for any run of blanks and tabs.
};

}  // namespace stagescope
