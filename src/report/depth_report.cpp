#include "report/depth_report.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/enum_words.hpp"
#include "base/text.hpp"
#include "report/markup.hpp"

namespace stagescope {
namespace {

constexpr size_t kScreenRows = 40;

const std::string& PathOf(const DiffResult& diff, const DepthRow& row) {
  return diff.run->PathOf(diff.run->CallOf(diff.results[row.result].run));
}

Standing StandingOf(const DiffResult& diff, const DepthRow& row) {
  return diff.results[row.result].ruling.standing;
}

std::string_view Outer(std::string_view path, size_t levels) {
  size_t end = 0;
  for (size_t level = 0; level < levels && end != std::string_view::npos; ++level)
    end = path.find('/', end + 1);
  return path.substr(0, end);
}

struct Folded {
  std::string_view path;
  DepthRow worst;
  size_t first_row = 0;
};

std::vector<Folded> Fold(const DiffResult& diff, std::span<const DepthRow> depth, size_t levels) {
  std::vector<Folded> folded;
  std::unordered_map<std::string_view, size_t> places;
  const auto rank = [&](const DepthRow& row) {
    return std::pair(StandingOf(diff, row), row.error / row.noise.value_or(1));
  };
  for (const DepthRow& row : depth) {
    const std::string_view path = Outer(PathOf(diff, row), levels);
    const auto [place, is_new] = places.try_emplace(path, folded.size());
    if (is_new) folded.push_back({path, row, static_cast<size_t>(&row - depth.data())});
    DepthRow& worst = folded[place->second].worst;
    if (rank(row) > rank(worst)) worst = row;
    if (row.accumulated) worst.accumulated = row.accumulated;
  }
  return folded;
}

std::vector<Folded> FoldToScreen(const DiffResult& diff, std::span<const DepthRow> depth) {
  std::vector<Folded> rows = Fold(diff, depth, std::string::npos);
  size_t levels = 1;
  for (const Folded& row : rows)
    levels = std::max(levels, static_cast<size_t>(std::ranges::count(row.path, '/')) + 1);
  while (rows.size() > kScreenRows && levels > 2) rows = Fold(diff, depth, --levels);
  return rows;
}

std::string Figure(std::optional<double> number) {
  return number && !std::isnan(*number) ? Brief(*number) : "-";
}

class DepthPlotter {
 public:
  DepthPlotter(const DiffResult& diff, std::span<const DepthRow> depth)
      : diff_(diff), depth_(depth) {
    for (const DepthRow& row : depth) {
      for (const double number : {row.error, row.noise.value_or(0), row.accumulated.value_or(0)}) {
        if (!IsDrawn(number)) continue;
        lowest_ = std::min(lowest_, std::floor(std::log10(number)));
        highest_ = std::max(highest_, std::floor(std::log10(number)) + 1);
      }
    }
  }

  std::string Draw() {
    if (lowest_ > highest_) return {};
    svg_ = fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {0} {1}" width="{0}" role="img" )"
        R"(style="max-width:100%" font-family="sans-serif" font-size="11" fill="currentColor">)"
        "<title>Error against depth</title>",
        kWidth, kHeight);
    DrawAxes();
    DrawLine(&DepthRow::noise, kNoiseColour, "noise");
    DrawLine(&DepthRow::accumulated, kTotalColour, "error without isolation");
    for (const bool is_bad : {false, true}) DrawDots(is_bad);
    return svg_ + "</svg>";
  }

 private:
  static constexpr double kWidth = 860;
  static constexpr double kHeight = 360;
  static constexpr double kLeft = 100;
  static constexpr double kTop = 30;
  static constexpr double kFloor = 260;  // Errors of 0 lie on it.
  static constexpr const char* kNoiseColour = "#999999";
  static constexpr const char* kTotalColour = "#e69f00";

  static bool IsDrawn(double number) { return number > 0 && std::isfinite(number); }
  [[nodiscard]] double X(size_t row) const {
    return kLeft + ((kWidth - kLeft - 10) * (static_cast<double>(row) + 0.5) /
                    static_cast<double>(depth_.size()));
  }
  [[nodiscard]] double Y(double number) const {
    if (!IsDrawn(number)) return number == 0 ? kFloor : kTop;
    return kTop + ((kFloor - 20 - kTop) * (highest_ - std::log10(number)) / (highest_ - lowest_));
  }

  void DrawLevel(double y, const std::string& label) {
    svg_ += fmt::format(R"(<path d="M{} {:.1f}H{}" stroke="currentColor" opacity=".15"/>)"
                        R"(<text x="{}" y="{:.1f}" text-anchor="end">{}</text>)",
                        kLeft, y, kWidth - 10, kLeft - 6, y + 4, label);
  }

  void DrawAxes() {
    const auto step = static_cast<int>(std::ceil((highest_ - lowest_) / 10));
    for (auto power = static_cast<int>(lowest_); power <= highest_; power += step)
      DrawLevel(Y(std::pow(10, power)), fmt::format("1e{}", power));
    DrawLevel(kFloor, "0");
    svg_ += fmt::format(R"x(<text transform="translate(14 {})rotate(-90)" text-anchor="middle">)x"
                        "mean error / mean size</text>",
                        (kTop + kFloor) / 2);
    constexpr double kLabelGap = 44;
    constexpr size_t kLongestLabel = 24;
    double taken = 0;
    for (const Folded& group : FoldToScreen(diff_, depth_)) {
      const size_t row = group.first_row;
      if (X(row) < taken) continue;
      taken = X(row) + kLabelGap;
      std::string name = Printable(group.path);
      while (name.size() > kLongestLabel && name.find('/') != std::string::npos)
        name.erase(0, name.find('/') + 1);
      svg_ += fmt::format(
          R"x(<text transform="translate({:.1f} {})rotate(-32)" text-anchor="end">{}</text>)x",
          X(row), kFloor + 14, Xml(name));
    }
  }

  void AddKey(const char* colour, const std::string& label) {
    svg_ += fmt::format(R"(<circle cx="{}" cy="10" r="4" fill="{}"/><text x="{}" y="14">{}</text>)",
                        key_, colour, key_ + 8, label);
    key_ += 30 + (6 * static_cast<double>(label.size()));
  }

  void DrawLine(std::optional<double> DepthRow::* figure, const char* colour, const char* label) {
    std::string points;
    for (size_t row = 0; row < depth_.size(); ++row) {
      if (const std::optional<double>& number = depth_[row].*figure)
        points += fmt::format("{:.1f},{:.1f} ", X(row), Y(*number));
    }
    if (points.empty()) return;
    svg_ += fmt::format(R"(<polyline points="{}" fill="none" stroke="{}"/>)", points, colour);
    AddKey(colour, label);
  }

  void DrawDots(bool is_bad) {
    const char* colour = is_bad ? "#d62728" : "#2b83c6";
    const size_t before = svg_.size();
    for (size_t i = 0; i < depth_.size(); ++i) {
      const DepthRow& row = depth_[i];
      if (std::isnan(row.error) || (StandingOf(diff_, row) > Standing::kEquivalent) != is_bad)
        continue;
      svg_ += fmt::format(
          R"(<circle data-row="{}" cx="{:.1f}" cy="{:.1f}" r="{}" fill="{}"><title>{}: {}, noise {}</title></circle>)",
          i, X(i), Y(row.error), is_bad ? 5 : 3, colour, Xml(Printable(PathOf(diff_, row))),
          Figure(row.error), Figure(row.noise));
    }
    if (svg_.size() > before) AddKey(colour, is_bad ? "error, does not pass" : "error, passes");
  }

  const DiffResult& diff_;
  std::span<const DepthRow> depth_;
  double lowest_ = HUGE_VAL;  // As powers of ten.
  double highest_ = -HUGE_VAL;
  double key_ = kLeft;
  std::string svg_;
};

}  // namespace

void AddDepthTable(const DiffResult& diff, bool is_whole, const Style& style, Document& out) {
  const std::vector<Folded> rows =
      is_whole ? Fold(diff, diff.depth, std::string::npos) : FoldToScreen(diff, diff.depth);
  const bool has_totals = std::ranges::any_of(
      rows, [](const Folded& row) { return row.worst.accumulated.has_value(); });
  Table table("lrrrll", {"stage", "error", "noise", has_totals ? "unisolated" : "", "verdict",
                         "worst output"});
  for (const auto& [path, worst, first_row] : rows) {
    const Standing standing = StandingOf(diff, worst);
    const std::string inner = PathOf(diff, worst).substr(path.size());
    table.Add({Printable(path), Figure(worst.error), Figure(worst.noise),
               has_totals ? Figure(worst.accumulated) : "",
               standing > Standing::kInherited ? style.Bad(WordOf(standing)) : WordOf(standing),
               style.Link(Printable((inner.empty() ? "" : inner.substr(1) + " ") +
                                    diff.PairOf(worst.result).run_field().name),
                          diff.results[worst.result].run)});
  }
  out.Line("error against depth, as the mean error over the mean size:");
  out.Add(std::move(table), "  ");
  if (rows.size() < diff.depth.size())
    out.Cut("  and " + Counted(diff.depth.size() - rows.size(), "inner stage") + ", folded in");
}

Lines LogitLines(const DiffResult& diff) {
  Lines lines;
  for (const auto& [name, agreement] : diff.logits) {
    lines.push_back(
        fmt::format("{}{}: the top class agrees in {} of {}; the KL divergence is {} on average, "
                    "and at most {}",
                    Printable(name), IsNamedAsLogits(name) ? "" : ", if it holds logits",
                    Grouped(agreement.same_top), Counted(agreement.rows, "row"),
                    Brief(agreement.mean_divergence), Brief(agreement.largest_divergence)));
  }
  return lines;
}

std::string DepthPlot(const DiffResult& diff, std::span<const DepthRow> depth) {
  return DepthPlotter(diff, depth).Draw();
}

}  // namespace stagescope
