#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "report/markup.hpp"
#include "report/sweep_report.hpp"

namespace stagescope {
namespace {

constexpr double kWidth = 760;
constexpr double kLeft = 90;
constexpr double kRight = 570;
constexpr double kPanelHeight = 290;
constexpr double kPlotHeight = 205;
constexpr double kTitleHeight = 40;
// Told apart with any common colour blindness.
constexpr std::array kColours = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                 "#e69f00", "#56b4e9", "#000000"};

struct Axis {
  double low;
  double high;
  bool logarithmic;
  double from;  // In the picture.
  double to;

  [[nodiscard]] double Place(double value) const {
    if (low == high) return (from + to) / 2;
    return std::lerp(
        from, to,
        logarithmic ? std::log(value / low) / std::log(high / low) : (value - low) / (high - low));
  }
};

// Round numbers from below the values to above them: 1, 2 and 5, or only decades over a wide range.
std::vector<double> LogTicks(double low, double high) {
  std::vector<double> ticks;
  for (auto decade = static_cast<int>(std::floor(std::log10(low)));
       ticks.size() < 2 || ticks.back() < high; ++decade) {
    for (const double leading : {1, 2, 5}) {
      const double tick = leading * std::pow(10.0, decade);
      if ((leading != 1 && high > 300 * low) || (ticks.size() > 1 && ticks.back() >= high)) {
        continue;
      }
      if (tick <= low) ticks.clear();
      ticks.push_back(tick);
    }
  }
  return ticks;
}

struct Panel {
  std::string title;
  std::function<std::optional<double>(size_t size, size_t variant)> value;
  std::function<std::string(double)> label;
  bool is_share = false;
  bool marks_crossovers = false;
};

class Plot {
 public:
  explicit Plot(const Sweep& sweep)
      : sweep_(sweep),
        x_{sweep.sizes.front(), sweep.sizes.back(),
           sweep.sizes.front() > 0 && sweep.sizes.back() > 10 * sweep.sizes.front(), kLeft + 12,
           kRight - 12} {}

  void Add(const Panel& panel) {
    std::vector<double> values;
    for (size_t size = 0; size < sweep_.sizes.size(); ++size) {
      for (size_t variant = 0; variant < sweep_.variants.size(); ++variant) {
        if (const auto value = ValueAt(panel, size, variant)) values.push_back(*value);
      }
    }
    if (values.empty()) return;
    const auto [least, most] = std::ranges::minmax(values);
    const auto ticks =
        panel.is_share ? std::vector{0.0, 0.25, 0.5, 0.75, 1.0} : LogTicks(least, most);
    const double top = height_ + kTitleHeight;
    const Axis y{ticks.front(), ticks.back(), !panel.is_share, top + kPlotHeight, top};
    Text(kLeft, top - 14, R"(font-weight="bold" font-size="14")", panel.title);
    for (const double tick : ticks) {
      Line(kLeft, y.Place(tick), kRight, y.Place(tick), R"(stroke="#ddd")");
      Text(kLeft - 8, y.Place(tick) + 4, R"(text-anchor="end")", panel.label(tick));
    }
    DrawSizes(y);
    if (panel.marks_crossovers) DrawCrossovers(y);
    for (size_t variant = 0; variant < sweep_.variants.size(); ++variant) {
      DrawSeries(panel, y, variant);
    }
    height_ +=
        std::max(kPanelHeight, kTitleHeight + (20 * static_cast<double>(sweep_.variants.size())));
  }

  [[nodiscard]] std::string Svg() const {
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
        R"(font-family="sans-serif" font-size="12">)"
        "\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{2}</svg>\n",
        kWidth, height_, body_);
  }

 private:
  static std::optional<double> ValueAt(const Panel& panel, size_t size, size_t variant) {
    const auto value = panel.value(size, variant);
    return panel.is_share || value > 0 ? value : std::nullopt;
  }

  void Text(double x, double y, std::string_view attributes, std::string_view text) {
    body_ +=
        fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", x, y, attributes, Xml(text));
  }

  void Line(double x1, double y1, double x2, double y2, std::string_view attributes) {
    body_ += fmt::format("<line x1=\"{:.1f}\" y1=\"{:.1f}\" x2=\"{:.1f}\" y2=\"{:.1f}\" {}/>\n", x1,
                         y1, x2, y2, attributes);
  }

  void DrawSizes(const Axis& y) {
    Line(kLeft, y.from, kRight, y.from, R"(stroke="#555")");
    double free_from = 0;
    for (size_t size = 0; size < sweep_.sizes.size(); ++size) {
      const double x = x_.Place(sweep_.sizes[size]);
      const double half_width = (4 * static_cast<double>(sweep_.parameter.values[size].size())) + 4;
      Line(x, y.from, x, y.from + 4, R"(stroke="#555")");
      if (x - half_width < free_from) continue;
      Text(x, y.from + 18, R"(text-anchor="middle")", sweep_.parameter.values[size]);
      free_from = x + half_width;
    }
    Text((kLeft + kRight) / 2, y.from + 36, R"(text-anchor="middle")", sweep_.parameter.name);
  }

  void DrawCrossovers(const Axis& y) {
    for (const Crossover& crossover : sweep_.Crossovers()) {
      if (crossover.winner != 0 && crossover.loser != 0) continue;
      const double x = x_.Place(crossover.size);
      Line(x, y.from, x, y.to, R"(stroke="#555" stroke-dasharray="4 3")");
      Text(x + 4, y.from - 6, R"(fill="#555")", ThreeDigits(crossover.size));
    }
  }

  void DrawSeries(const Panel& panel, const Axis& y, size_t variant) {
    const char* colour = kColours[variant % kColours.size()];
    const std::string stroke =
        fmt::format(R"(stroke="{}" stroke-width="2"{})", colour,
                    variant < kColours.size() ? "" : R"( stroke-dasharray="6 3")");
    std::string points;
    for (size_t size = 0; size < sweep_.sizes.size(); ++size) {
      const auto value = ValueAt(panel, size, variant);
      if (!value) continue;
      const double x = x_.Place(sweep_.sizes[size]);
      points += fmt::format("{:.1f},{:.1f} ", x, y.Place(*value));
      body_ += fmt::format(
          "<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"3\" fill=\"{}\"><title>{}: "
          "{}</title></circle>\n",
          x, y.Place(*value), colour, Xml(sweep_.parameter.values[size]), Xml(panel.label(*value)));
    }
    body_ += fmt::format("<polyline points=\"{}\" fill=\"none\" {}/>\n", points, stroke);
    const double legend = y.to + 6 + (20 * static_cast<double>(variant));
    Line(kRight + 16, legend, kRight + 38, legend, stroke);
    Text(kRight + 44, legend + 4, "", sweep_.variants[variant]);
  }

  const Sweep& sweep_;
  Axis x_;
  double height_ = 0;
  std::string body_;
};

}  // namespace

std::string SweepSvg(const Sweep& sweep) {
  const auto of_point = [&](auto read) {
    return [&sweep, read](size_t size, size_t variant) {
      const SweepPoint& point = sweep.points[size][variant];
      return point.empty() ? std::nullopt : std::optional<double>(read(point));
    };
  };
  Plot plot(sweep);
  plot.Add({"Time in stages, median",
            of_point([](const SweepPoint& point) { return point.seconds().median; }), TimeText});
  if (sweep.variants.size() > 1) {
    plot.Add({.title = "Speed-up against " + sweep.variants.front(),
              .value = [&](size_t size, size_t variant) { return sweep.SpeedUp(size, variant); },
              .label = [](double value) { return fmt::format("{:.3g}x", value); },
              .marks_crossovers = true});
  }
  for (size_t variant = 0; variant < sweep.variants.size(); ++variant) {
    if (!sweep.HasTransfers(variant)) continue;
    plot.Add({"Share of the time in transfers", of_point(std::mem_fn(&SweepPoint::transfer_share)),
              [](double share) { return fmt::format("{:.0f}%", 100 * share); }, true});
    break;
  }
  return plot.Svg();
}

}  // namespace stagescope
