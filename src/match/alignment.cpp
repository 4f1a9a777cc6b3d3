#include "match/alignment.hpp"

#include <numeric>

namespace stagescope {

std::vector<size_t> AlignInOrder(size_t shorter, size_t longer,
                                 const std::function<Likeness(size_t, size_t)>& likeness) {
  constexpr size_t kMostSteps = 20'000'000;
  std::vector<size_t> partners(shorter);
  std::iota(partners.begin(), partners.end(), size_t{0});
  const size_t choices = longer - shorter + 1;
  size_t start = choices == 1 ? shorter : 0;
  for (size_t steps = 0; shorter - start > kMostSteps / choices; ++start) {
    const Likeness in_step = likeness(start, start);
    for (size_t skips = 1; !in_step.is_exact && skips < choices; ++skips) {
      if (++steps < kMostSteps && likeness(start, start + skips).bits <= in_step.bits) continue;
      partners.resize(start);
      return partners;
    }
  }
  if (start == shorter) return partners;

  // best[skips]: the greatest sum for the items so far, with at most that many of the longer
  // skipped.
  std::vector<double> best(choices, 0);
  std::vector<bool> taken((shorter - start) * choices);
  for (size_t item = start; item < shorter; ++item) {
    for (size_t skips = 0; skips < choices; ++skips) {
      const double sum = best[skips] + likeness(item, item + skips).bits;
      const bool take = skips == 0 || sum > best[skips - 1];
      taken[((item - start) * choices) + skips] = take;
      best[skips] = take ? sum : best[skips - 1];
    }
  }
  size_t skips = choices - 1;
  for (size_t item = shorter; item-- > start;) {
    while (!taken[((item - start) * choices) + skips]) --skips;
    partners[item] = item + skips;
  }
  return partners;
}

}  // namespace stagescope
