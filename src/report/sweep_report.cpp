#include "report/sweep_report.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "report/markup.hpp"

namespace stagescope {
namespace {

std::string CrossoversText(const Sweep& sweep) {
  const auto crossovers = sweep.Crossovers();
  if (crossovers.empty() && sweep.variants.size() > 1) {
    return "No variant clearly overtakes another at these sizes.\n";
  }
  std::string text;
  const Parameter& along = sweep.parameter;
  for (const Crossover& crossover : crossovers) {
    text += fmt::format("{} overtakes {} at about {}={}, between {} and {}\n",
                        Printable(sweep.variants[crossover.winner]),
                        Printable(sweep.variants[crossover.loser]), along.name,
                        ThreeDigits(crossover.size), along.values[crossover.after],
                        along.values[crossover.before]);
  }
  return text;
}

void AddDeviceColumns(const Sweep& sweep, size_t variant, std::vector<Words>& rows) {
  for (const StageKind kind : {StageKind::kUpload, StageKind::kCompute, StageKind::kDownload}) {
    if (!sweep.HasDeviceTime(variant, kind)) continue;
    rows[0].emplace_back(kind == StageKind::kCompute ? "kernel" : KindName(kind));
    for (size_t size = 0; size < sweep.sizes.size(); ++size) {
      const double seconds = sweep.points[size][variant].DeviceSeconds(kind);
      rows[size + 1].push_back(seconds > 0 ? TimeText(seconds) : "");
    }
  }
}

}  // namespace

std::string SweepText(const Sweep& sweep, const Style& style) {
  Table table("r");
  std::vector<Words> rows(sweep.sizes.size() + 1);
  rows[0] = {sweep.parameter.name};
  for (size_t size = 0; size < sweep.sizes.size(); ++size) {
    rows[size + 1] = {sweep.parameter.values[size]};
  }
  bool any_within_spread = false;
  for (size_t variant = 0; variant < sweep.variants.size(); ++variant) {
    const bool has_transfers = sweep.HasTransfers(variant);
    rows[0].insert(rows[0].end(),
                   {style.Bold(Printable(sweep.variants[variant])), "spread",
                    has_transfers ? "transfers" : "", variant > 0 ? "speed-up" : ""});
    for (size_t size = 0; size < sweep.sizes.size(); ++size) {
      const SweepPoint& point = sweep.points[size][variant];
      Words cells(4);
      if (!point.empty()) {
        const Statistics time = point.seconds();
        cells[0] = TimeText(time.median);
        if (time.count > 1 && time.median > 0) {
          cells[1] = style.Dim(Percent((time.upper_quartile - time.lower_quartile) / time.median));
        }
        if (has_transfers) cells[2] = Percent(point.transfer_share());
      }
      if (const auto speed_up = sweep.SpeedUp(size, variant); speed_up && variant > 0) {
        const bool unclear = sweep.IsWithinSpread(size, 0, variant);
        any_within_spread = any_within_spread || unclear;
        cells[3] = (unclear ? "~" : "") + ThreeDigits(*speed_up) + "x";
      }
      rows[size + 1].insert(rows[size + 1].end(), cells.begin(), cells.end());
    }
    AddDeviceColumns(sweep, variant, rows);
  }
  for (Words& row : rows) table.Add(std::move(row));
  return table.Text() + (any_within_spread ? "~ marks a difference within the spread.\n" : "") +
         CrossoversText(sweep);
}

std::string SweepCsv(const Sweep& sweep) {
  std::string text = sweep.parameter.name +
                     ",variant,stage,kind,runs,median_s,min_s,max_s,speed_up,transfer_share\n";
  for (size_t size = 0; size < sweep.sizes.size(); ++size) {
    for (size_t variant = 0; variant < sweep.variants.size(); ++variant) {
      const SweepPoint& point = sweep.points[size][variant];
      if (point.empty()) continue;
      const auto row = [&](std::string_view stage, StageKind kind, const Statistics& time) {
        return fmt::format("{},{},{},{},{},{},{},{},", sweep.parameter.values[size],
                           CsvText(sweep.variants[variant]), CsvText(stage), KindName(kind),
                           time.count, time.median, time.min, time.max);
      };
      const auto speed_up = sweep.SpeedUp(size, variant);
      text += fmt::format("{}{},{}\n", row("", StageKind::kNone, point.seconds()),
                          speed_up ? ShortestText(*speed_up) : "", point.transfer_share());
      for (const SweepPoint::Stage& stage : point.stages()) {
        text += row(stage.path, stage.kind, SweepPoint::Of(stage.seconds)) + ",\n";
      }
    }
  }
  return text;
}

std::string SweepCtest(const Sweep& sweep) {
  std::string text = "CTEST_FULL_OUTPUT\n";
  for (size_t size = 0; size < sweep.sizes.size(); ++size) {
    for (size_t variant = 0; variant < sweep.variants.size(); ++variant) {
      if (sweep.points[size][variant].empty()) continue;
      text += CtestMeasurement(fmt::format("{} {}={}", sweep.variants[variant],
                                           sweep.parameter.name, sweep.parameter.values[size]),
                               sweep.points[size][variant].seconds().median);
    }
  }
  return text;
}

}  // namespace stagescope
