#include "compare/logits.hpp"

#include <algorithm>
#include <cmath>

#include "base/parallel.hpp"
#include "base/text.hpp"

namespace stagescope {
namespace {

struct Row {
  double divergence = 0;
  bool has_same_top = false;
};

void ReadRow(const ArrayView& view, uint64_t row, std::vector<double>& numbers) {
  numbers.resize(static_cast<size_t>(view.shape.back()));
  std::byte* cells = OfThisThread<Buffer>([] {}).Reserve(numbers.size() * SizeOf(view.type));
  view.CopyRange(Order::kRowMajor, row * numbers.size(), (row + 1) * numbers.size(), cells);
  ToDoubles(view.type, cells, numbers.size(), numbers.data());
}

// From the shifts d = run - reference, it is log E[exp d] - E[d]. Two separate sums of exponentials
// would cancel, and leave nothing of a divergence of 1e-12.
Row CompareRow(const std::vector<double>& reference, const std::vector<double>& run) {
  const auto top = static_cast<size_t>(std::ranges::max_element(reference) - reference.begin());
  const auto own_top = static_cast<size_t>(std::ranges::max_element(run) - run.begin());
  double weights = 0;
  double shifts = 0;
  double gains = 0;
  for (size_t i = 0; i < run.size(); ++i) {
    const double weight = std::exp(reference[i] - reference[top]);
    const double own = run[i] - run[own_top];
    const double shift = own - (reference[i] - reference[top]);
    weights += weight;
    if (weight != 0) shifts += weight * shift;
    gains += std::abs(shift) < 0x1p-12 ? weight * shift * (1 + (shift * (0.5 + (shift / 6))))
                                       : std::exp(own) - weight;
  }
  const double divergence = std::log1p(gains / weights) - (shifts / weights);
  return {std::isnan(divergence) ? HUGE_VAL : std::max(divergence, 0.0),
          own_top == top && !std::isnan(divergence)};
}

}  // namespace

bool IsNamedAsLogits(std::string_view name) {
  return Lowercase(name).find("logit") != std::string::npos;
}

std::optional<LogitAgreement> CompareLogits(const ArrayView& reference, const ArrayView& run) {
  const auto is_real = [](ElementType type) { return IsFloating(type) && !IsComplex(type); };
  if (!is_real(reference.type) || !is_real(run.type) || reference.shape != run.shape ||
      run.cells() == 0 || run.shape.empty() || run.shape.back() < 2) {
    return std::nullopt;
  }
  std::vector<Row> rows(run.cells() / static_cast<uint64_t>(run.shape.back()));
  ParallelFor(rows.size(), [&](size_t row) {
    auto& [first, second] = OfThisThread<std::array<std::vector<double>, 2>>([] {});
    ReadRow(reference, row, first);
    ReadRow(run, row, second);
    rows[row] = CompareRow(first, second);
  });
  LogitAgreement all{.rows = rows.size()};
  for (const auto& [divergence, has_same_top] : rows) {
    all.same_top += has_same_top;
    all.mean_divergence += divergence / static_cast<double>(rows.size());
    all.largest_divergence = std::max(all.largest_divergence, divergence);
  }
  return all;
}

}  // namespace stagescope
