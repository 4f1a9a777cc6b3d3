#include "analysis/alignment.hpp"

#include <numeric>

namespace stagescope {

std::vector<size_t> AlignInOrder(size_t shorter, size_t longer,
                                 const std::function<double(size_t, size_t)>& likeness) {
  constexpr size_t kMostSteps = 20'000'000;
  std::vector<size_t> partners(shorter);
  std::iota(partners.begin(), partners.end(), size_t{0});
  const size_t choices = longer - shorter + 1;
  if (choices == 1 || shorter > kMostSteps / choices) return partners;

  // best[skips]: the greatest sum for the items so far, with at most that many of the longer
  // skipped.
  std::vector<double> best(choices, 0);
  std::vector<bool> taken(shorter * choices);
  for (size_t item = 0; item < shorter; ++item) {
    for (size_t skips = 0; skips < choices; ++skips) {
      const double sum = best[skips] + likeness(item, item + skips);
      const bool take = skips == 0 || sum > best[skips - 1];
      taken[(item * choices) + skips] = take;
      best[skips] = take ? sum : best[skips - 1];
    }
  }
  size_t skips = choices - 1;
  for (size_t item = shorter; item-- > 0;) {
    while (!taken[(item * choices) + skips]) --skips;
    partners[item] = item + skips;
  }
  return partners;
}

}  // namespace stagescope
