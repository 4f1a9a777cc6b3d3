#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stagescope {

// `*` stands for any run of characters and `?` for one; a backslash makes the next one literal.
bool GlobMatches(std::string_view pattern, std::string_view text);
// A stage pattern matches whole names anywhere in the path, so it covers the stages inside too.
bool StagePatternMatches(std::string_view pattern, std::string_view path);

// A comma-separated list of patterns, where one that starts with `!` excludes.
class PatternList {
 public:
  using Matcher = bool (*)(std::string_view pattern, std::string_view name);

  explicit PatternList(Matcher matcher, std::string_view text = {});

  [[nodiscard]] bool Keeps(std::string_view name) const;
  // The patterns that match none of `names`.
  [[nodiscard]] std::vector<std::string> Unmatched(const std::vector<std::string>& names) const;

 private:
  Matcher matcher_;
  std::vector<std::string> included_;
  std::vector<std::string> excluded_;
};

// A comma-separated list of numbers and of ranges START:STOP:STEP, as in a Python slice.
class NumberSet {
 public:
  NumberSet() = default;
  // Throws Error, naming `option`.
  NumberSet(std::string_view text, std::string_view option);

  [[nodiscard]] bool Keeps(uint64_t number) const;

 private:
  struct Range {
    uint64_t start;
    uint64_t stop;
    uint64_t step;
  };
  std::vector<Range> ranges_;
};

// The filter options as the user typed them. An empty one keeps everything.
struct FilterText {
  std::string stage;
  std::string field;
  std::string rank;
  std::string calls;

  bool operator==(const FilterText&) const = default;
};

// Which calls and fields are recorded, compared or shown.
class Filter {
 public:
  Filter() : Filter(FilterText{}) {}
  // Throws Error.
  explicit Filter(const FilterText& text);

  [[nodiscard]] bool KeepsStage(std::string_view path) const { return stages_.Keeps(path); }
  [[nodiscard]] bool KeepsField(std::string_view name) const { return fields_.Keeps(name); }
  [[nodiscard]] bool KeepsRank(uint64_t rank) const { return ranks_.Keeps(rank); }
  [[nodiscard]] bool KeepsNumber(uint64_t number) const { return calls_.Keeps(number); }
  [[nodiscard]] bool DropsCalls() const { return !text_.stage.empty() || !text_.calls.empty(); }
  [[nodiscard]] bool DropsFields() const { return !text_.field.empty(); }
  [[nodiscard]] bool DropsAny() const { return DropsCalls() || DropsFields(); }
  [[nodiscard]] const FilterText& text() const { return text_; }

  // A pattern that matched nothing, and a sentence that says so with the nearest names.
  struct Miss {
    std::string option;
    std::string message;
  };
  [[nodiscard]] std::vector<Miss> Misses(const std::vector<std::string>& stages,
                                         const std::vector<std::string>& fields) const;

 private:
  FilterText text_;
  PatternList stages_;
  PatternList fields_;
  NumberSet ranks_;
  NumberSet calls_;
};

}  // namespace stagescope
