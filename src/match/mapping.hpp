#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/slice.hpp"
#include "match/padding.hpp"
#include "trace/trace.hpp"

// A stagescope.toml: how the reference must be seen for it to look like the run.
namespace stagescope {

// A stage path in which `{key}` stands for one meta value, and `*` for anything in one name.
class PathPattern {
 public:
  // Throws Error.
  explicit PathPattern(std::string text);

  // The values that the braces capture, if the whole path matches.
  [[nodiscard]] std::optional<std::vector<MetaItem>> Match(std::string_view path) const;
  // None if `meta` lacks one of the keys.
  [[nodiscard]] std::optional<std::string> Fill(std::span<const MetaItem> meta) const;
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

struct StageRule {
  std::string where;                   // "stagescope.toml:12"
  std::vector<PathPattern> reference;  // More than one: consecutive stages that the run has fused.
  std::optional<PathPattern> run;
  bool ignore = false;
};

struct FieldRule {
  std::string where;
  std::string stage;      // A stage pattern, for the run's path.
  std::string reference;  // A field pattern.
  std::string run;        // Its name in the run, if that differs.
  // Applied to the reference in this order.
  std::vector<SliceSpec> slice;
  std::vector<size_t> permute;
  std::optional<Shape> reshape;
  Padding padding;
  std::vector<SliceSpec> run_slice;
  Halo halo;  // One entry stands for every axis.
  std::optional<double> fill;
  std::optional<Tolerance> tolerance;
  Convention convention;
  bool ignore = false;

  [[nodiscard]] bool CoversStage(std::string_view path) const {
    if (stage.starts_with('/')) return GlobMatches(std::string_view(stage).substr(1), path);
    return stage.empty() || StagePatternMatches(stage, path);
  }
};

struct Mapping {
  std::string path;
  std::vector<StageRule> stages;
  std::vector<FieldRule> fields;
  // Of one that PairByValues made: where to find its text, and then its pairs.
  std::vector<std::string> paired;
};

// The file given, else ./stagescope.toml if there is one, else an empty mapping. Throws Error,
// with the file and the line.
Mapping LoadMapping(const std::string& path);
// `path` is for the messages.
std::string ReadMappingText(const std::string& path);
Mapping ParseMapping(const std::string& text, const std::string& path);

// The reference as the run would have recorded it. Names that differ from the run's only in letter
// case are changed too. `strict` refuses a rule that matches nothing. Throws Error.
Trace MapReference(std::shared_ptr<const Trace> reference, const Mapping& mapping, const Trace* run,
                   bool strict);

// Whether MapReference would change anything.
bool NeedsMapping(const Trace& reference, const Mapping& mapping, const Trace& run);

}  // namespace stagescope
