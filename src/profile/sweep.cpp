#include "profile/sweep.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"

namespace stagescope {
namespace {

constexpr size_t kMostValues = 1000;

bool Close(double first, double second) {
  return std::abs(first - second) <= 1e-9 * std::abs(second);
}

// The values between `given` and `last`, if `next` leads through the one exactly to the other.
template <class Next>
std::optional<std::vector<double>> Continue(const std::vector<double>& given, double last,
                                            Next next) {
  if (given.size() > 2 && !Close(next(given[0]), given[1])) return std::nullopt;
  std::vector<double> between;
  for (double value = next(given.back()); between.size() < kMostValues; value = next(value)) {
    if (Close(value, last)) return between;
    between.push_back(value);
  }
  return std::nullopt;
}

// Appends what "..." stands for, by a constant factor if that fits, or else by a constant step.
bool Expand(std::vector<std::string>& values, std::string_view last_text) {
  std::vector<double> given;
  for (const std::string& text : std::span(values).last(std::min<size_t>(values.size(), 3))) {
    if (const auto number = ParseNumber<double>(text)) given.push_back(*number);
  }
  const auto last = ParseNumber<double>(last_text);
  if (given.size() < 2 || !last) return false;
  const double latest = given.back();
  const double previous = given[given.size() - 2];
  auto between = Continue(given, *last, [&](double value) { return value * latest / previous; });
  if (!between) {
    between = Continue(given, *last, [&](double value) { return value + latest - previous; });
  }
  if (!between) return false;
  for (const double value : *between) {
    std::array<char, 32> text{};
    (void)std::snprintf(text.data(), text.size(), "%.14g", value);
    values.emplace_back(text.data());
  }
  return true;
}

}  // namespace

Parameter Parameter::Parse(std::string_view text) {
  const size_t equals = text.find('=');
  Parameter parameter{std::string(Trimmed(text.substr(0, equals)))};
  const auto is_word = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
  };
  if (equals == std::string_view::npos || parameter.name.empty() ||
      !std::ranges::all_of(parameter.name, is_word)) {
    throw Error(Quoted(text) +
                " is not a parameter. Write NAME=VALUES, such as size=8,16,...,4096, "
                "and the command after --");
  }
  const auto items = SplitUnescaped(text.substr(equals + 1), ',');
  for (size_t i = 0; i < items.size(); ++i) {
    const std::string_view item = Trimmed(items[i]);
    if (item.empty()) throw Error(Quoted(text) + " has an empty value");
    if (item != "...") {
      parameter.values.push_back(Unescaped(item));
    } else if (i + 1 == items.size() || !Expand(parameter.values, Trimmed(items[i + 1]))) {
      throw Error(Quoted(text) +
                  ": '...' needs two numbers before it, whose factor or step leads "
                  "to the number after it within 1,000 values");
    }
  }
  return parameter;
}

void SweepPoint::Add(const ProfileGroup& run) {
  totals_.push_back(run.elapsed);
  transfer_shares_.push_back(run.device ? run.device->TransferShare() : run.TransferShare());
  if (run.device) devices_.push_back(*run.device);
  for (const StageProfile& stage : run.stages) {
    auto known = std::ranges::find(stages_, stage.stage, &Stage::path);
    if (known == stages_.end()) known = stages_.insert(known, {stage.stage, stage.kind});
    known->seconds.push_back(stage.inclusive);
  }
}

double SweepPoint::DeviceSeconds(StageKind kind) const {
  const auto seconds = [&](const DeviceProfile& run) {
    return EntryFor(run.by_kind, kind).seconds;
  };
  return devices_.empty() ? 0 : Of(Transformed(devices_, seconds)).median;
}

Sweep::Sweep(Parameter along, std::vector<std::string> names)
    : parameter(std::move(along)),
      variants(std::move(names)),
      points(parameter.values.size(), std::vector<SweepPoint>(variants.size())) {
  const auto number = [&](const std::string& text) {
    const auto value = ParseNumber<double>(text);
    if (value && std::isfinite(*value)) return *value;
    throw Error("the first parameter is the size, and " + Quoted(parameter.name) +
                " has the value " + Quoted(text) +
                ", which is no number. Put a parameter of numbers first");
  };
  std::ranges::sort(parameter.values, {}, number);
  for (const std::string& text : parameter.values) sizes.push_back(number(text));
  if (std::ranges::adjacent_find(sizes) != sizes.end()) {
    throw Error(Quoted(parameter.name) + " has a value twice; --repeats runs each several times");
  }
}

std::optional<double> Sweep::SpeedUp(size_t size, size_t variant) const {
  const SweepPoint& point = points[size][variant];
  if (points[size][0].empty() || point.empty() || point.seconds().median == 0) return std::nullopt;
  return points[size][0].seconds().median / point.seconds().median;
}

bool Sweep::HasTransfers(size_t variant) const {
  return std::ranges::any_of(points, [&](const auto& row) {
    return !row[variant].empty() && row[variant].transfer_share() > 0;
  });
}

bool Sweep::HasDeviceTime(size_t variant, StageKind kind) const {
  return std::ranges::any_of(points,
                             [&](const auto& row) { return row[variant].DeviceSeconds(kind) > 0; });
}

bool Sweep::IsWithinSpread(size_t size, size_t first, size_t second) const {
  if (points[size][first].empty() || points[size][second].empty()) return true;
  const Statistics one = points[size][first].seconds();
  const Statistics other = points[size][second].seconds();
  return !DifferNotably(one.median, other.median) ||
         (one.lower_quartile <= other.upper_quartile && other.lower_quartile <= one.upper_quartile);
}

std::vector<Crossover> Sweep::Crossovers() const {
  std::vector<Crossover> crossovers;
  for (size_t second = 1; second < variants.size(); ++second) {
    for (size_t first = 0; first < second; ++first) {
      // Positive where the second is faster.
      const auto lead = [&](size_t size) {
        return std::log((points[size][first].seconds().median + 1e-12) /
                        (points[size][second].seconds().median + 1e-12));
      };
      std::optional<size_t> clear;
      for (size_t size = 0; size < sizes.size(); ++size) {
        if (IsWithinSpread(size, first, second)) continue;
        const std::optional<size_t> after = std::exchange(clear, size);
        if (!after || (lead(*after) > 0) == (lead(size) > 0)) continue;
        size_t high = *after + 1;
        while ((lead(high) > 0) != (lead(size) > 0)) ++high;
        const double share = lead(high - 1) / (lead(high - 1) - lead(high));
        const double low = sizes[high - 1];
        crossovers.push_back({lead(size) > 0 ? second : first, lead(size) > 0 ? first : second,
                              *after, size,
                              low > 0 ? low * std::pow(sizes[high] / low, share)
                                      : std::lerp(low, sizes[high], share)});
      }
    }
  }
  return crossovers;
}

}  // namespace stagescope
