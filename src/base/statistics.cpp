#include "base/statistics.hpp"

#include <algorithm>
#include <numeric>

namespace stagescope {

Statistics Statistics::Of(std::span<double> values) {
  const auto count = static_cast<double>(values.size());
  auto unplaced = values.begin();
  // In rising order, so that each search starts where the last one ended.
  const auto quantile = [&](double share) {
    const double position = share * (count - 1);
    const auto below = values.begin() + static_cast<ptrdiff_t>(position);
    std::nth_element(unplaced, below, values.end());
    unplaced = below;
    if (below + 1 == values.end()) return *below;
    const double above = *std::min_element(below + 1, values.end());
    return *below + ((above - *below) * (position - static_cast<double>(below - values.begin())));
  };
  Statistics statistics{.count = values.size(),
                        .min = std::ranges::min(values),
                        .lower_quartile = quantile(0.25),
                        .median = quantile(0.5),
                        .upper_quartile = quantile(0.75),
                        .p95 = quantile(0.95),
                        .max = *std::max_element(unplaced, values.end()),
                        .mean = std::reduce(values.begin(), values.end()) / count};
  for (const double value : values) {
    statistics.variance += (value - statistics.mean) * (value - statistics.mean);
  }
  statistics.variance /= std::max(count - 1, 1.0);
  return statistics;
}

}  // namespace stagescope
