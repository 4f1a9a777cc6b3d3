#include "locate/parting.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <ranges>

namespace stagescope {
namespace {

// Rounding makes this many times the noise of two twins.
constexpr double kNoiseTimes = 64;
// A value that only one program has is right if it leads to a shared one through so many
// statements. Further on, a limiter may have hidden what it was.
constexpr uint8_t kMostStepsBetween = 4;
constexpr size_t kMostRoots = 1000;

// Errors of the fields that isolation does not reach add up, so the last quarter of the digits may
// differ. That leaves enough of them that two values are seldom equal by chance.
double SlackOf(double value, double epsilon) { return std::pow(epsilon, 0.75) * std::abs(value); }

// Which of one program's values the other has too.
class Values {
 public:
  enum class Kind : uint8_t { kOwn, kShared, kSaysNothing };

  explicit Values(const History& of) : history(of), kinds(of.assignments.size()) {
    for (uint32_t i = 0; i < kinds.size(); ++i) {
      const double value = of.assignments[i].value;
      if (value == 0) kinds[i] = Kind::kSaysNothing;
      if (value != 0 && std::isfinite(value)) sorted.emplace_back(value, i);
    }
    std::ranges::sort(sorted);
  }

  // As positions in `sorted`.
  [[nodiscard]] std::pair<size_t, size_t> Near(double value, double slack) const {
    const auto key = &std::pair<double, uint32_t>::first;
    return {std::ranges::lower_bound(sorted, value - slack, {}, key) - sorted.begin(),
            std::ranges::upper_bound(sorted, value + slack, {}, key) - sorted.begin()};
  }
  [[nodiscard]] bool Has(double value, double slack) const {
    const auto [first, end] = Near(value, slack);
    return first < end;
  }

  const History& history;
  std::vector<Kind> kinds;
  std::vector<std::pair<double, uint32_t>> sorted;
};

void MarkShared(Values& reference, Values& port, double epsilon) {
  std::vector<int32_t> opened(port.sorted.size() + 1);
  for (const auto& [value, i] : reference.sorted) {
    const double own_epsilon = Traits(reference.history.StatementOf(i).type).epsilon;
    const double noise =
        reference.history.assignments[i].noise * std::max(1.0, epsilon / own_epsilon);
    const bool is_residue = kNoiseTimes * noise > std::sqrt(epsilon) * std::abs(value);
    if (is_residue) reference.kinds[i] = Values::Kind::kSaysNothing;
    const double slack = (is_residue ? 0 : kNoiseTimes * noise) + SlackOf(value, epsilon);
    if (const auto [first, end] = port.Near(value, slack); first < end) {
      reference.kinds[i] = Values::Kind::kShared;
      ++opened[first];
      --opened[end];
    }
  }
  std::partial_sum(opened.begin(), opened.end(), opened.begin());
  for (size_t at = 0; at < port.sorted.size(); ++at) {
    if (opened[at] > 0) port.kinds[port.sorted[at].second] = Values::Kind::kShared;
  }
}

// The way back from a number, in one program.
class WayBack {
 public:
  WayBack(const Values& own, const Values& other, double epsilon)
      : own_(own),
        other_(other),
        history_(own.history),
        epsilon_(epsilon),
        credit_(own.kinds.size()),
        is_trusted_(own.kinds.size()) {
    Clear();
  }

  // The assignments on it that make a value of their own from right ones, by time. Those with an
  // excuse count only if there is no other, and constants last.
  std::vector<uint32_t> RootsOf(const OddNumber& odd) {
    FindTrail(odd);
    std::vector<uint32_t> roots =
        FirstOnes([&](uint32_t i) { return !IsLiteral(i) && !HasExcuse(i); });
    if (roots.empty()) roots = FirstOnes([&](uint32_t i) { return !IsLiteral(i); });
    if (roots.empty()) roots = FirstOnes([](uint32_t /*i*/) { return true; });
    // A right value may be put out in the place of another.
    if (roots.empty() && !trail_.empty() && history_.StatementOf(trail_.back()).identity == "p" &&
        history_.StatementOf(trail_.back()).line != 0)
      roots = {trail_.back()};
    return roots;
  }

  // These two come after RootsOf.
  [[nodiscard]] std::vector<std::string> LinesBefore(uint32_t root) const {
    std::vector<bool> is_reached(own_.kinds.size());
    is_reached[root] = true;
    for (const uint32_t i : trail_ | std::views::reverse) {
      for (const uint32_t source : history_.SourcesOf(i))
        is_reached[source] = is_reached[source] || is_reached[i];
    }
    return LinesBeside(root, [&](uint32_t i) { return is_reached[i] && IsSuspect(i); });
  }
  [[nodiscard]] std::vector<std::string> LinesAfter(uint32_t root) const {
    std::vector<bool> is_reached(own_.kinds.size());
    for (const uint32_t i : trail_) {
      is_reached[i] = i == root || std::ranges::any_of(history_.SourcesOf(i), [&](uint32_t source) {
                        return is_reached[source];
                      });
    }
    return LinesBeside(root, [&](uint32_t i) { return is_reached[i]; });
  }

 private:
  [[nodiscard]] bool IsOwn(uint32_t i) const { return own_.kinds[i] == Values::Kind::kOwn; }
  [[nodiscard]] bool IsSuspect(uint32_t i) const {
    return IsOwn(i) && credit_[i] == 0 && history_.StatementOf(i).line != 0;
  }

  [[nodiscard]] std::vector<uint32_t> FirstOnes(const std::function<bool(uint32_t)>& counts) const {
    std::vector<bool> is_tainted(own_.kinds.size());
    std::vector<uint32_t> roots;
    for (const uint32_t i : trail_) {
      is_tainted[i] = std::ranges::any_of(history_.SourcesOf(i),
                                          [&](uint32_t source) { return is_tainted[source]; });
      if (is_tainted[i] || !IsSuspect(i) || !counts(i)) continue;
      is_tainted[i] = true;
      if (roots.size() < kMostRoots) roots.push_back(i);
    }
    return roots;
  }

  // What is computed has all the digits of its type, and a constant at most half of them.
  [[nodiscard]] bool IsLiteral(uint32_t i) const {
    const double value = history_.assignments[i].value;
    const double epsilon = Traits(history_.StatementOf(i).type).epsilon;
    const double unit = std::pow(10, std::ceil(std::log10(std::abs(value) * std::sqrt(epsilon))));
    return std::abs(std::remainder(value, unit)) <= 2 * epsilon * std::abs(value);
  }

  // Whether it may well be another way to write the same: a value with another sign or in halves,
  // or the work of a statement that has mostly been right.
  [[nodiscard]] bool HasExcuse(uint32_t i) const {
    const double value = history_.assignments[i].value;
    const auto is_in_other = [&](double kin) { return other_.Has(kin, SlackOf(kin, epsilon_)); };
    if (is_trusted_[i]) return true;
    const std::string& name = history_.NameOf(i);
    return std::ranges::any_of(std::array{-value, 2 * value, value / 2, 1 / value}, is_in_other) &&
           (name.empty() || std::ranges::count(other_.history.names, name) == 0);
  }

  [[nodiscard]] std::vector<std::string> LinesBeside(
      uint32_t root, const std::function<bool(uint32_t)>& counts) const {
    const auto line_of = [&](uint32_t i) {
      const History::Statement& statement = history_.StatementOf(i);
      return statement.file.substr(statement.file.rfind('/') + 1) + ":" +
             std::to_string(statement.line);
    };
    std::vector<bool> is_listed(history_.statements.size());
    std::vector<std::string> lines;
    for (const uint32_t i : trail_) {
      const uint32_t statement = history_.assignments[i].statement;
      if (is_listed[statement] || history_.StatementOf(i).line == 0 || !counts(i)) continue;
      is_listed[statement] = true;
      if (line_of(i) != line_of(root) && std::ranges::count(lines, line_of(i)) == 0)
        lines.push_back(line_of(i));
    }
    return lines;
  }

  // Gives credit to the values that lead to a shared one.
  void Clear() {
    for (size_t at = 0; at < own_.sorted.size(); ++at) {
      const auto& [value, i] = own_.sorted[at];
      // One that was there before, or a limit, proves nothing.
      const bool is_new = at == 0 || own_.sorted[at - 1].first != value;
      if (is_new && !IsLiteral(i) && own_.kinds[i] == Values::Kind::kShared &&
          !history_.StatementOf(i).is_argument())
        credit_[i] = kMostStepsBetween + 1;
    }
    for (auto i = static_cast<uint32_t>(credit_.size()); i-- > 0;) {
      const History::Assignment& made = history_.assignments[i];
      if (credit_[i] == 0) continue;
      for (const uint32_t source : history_.SourcesOf(i).subspan(made.tested)) {
        const History::Assignment& from = history_.assignments[source];
        const bool is_step = from.statement != made.statement && from.value != made.value;
        if (IsOwn(source))
          credit_[source] = std::max(credit_[source], static_cast<uint8_t>(credit_[i] - is_step));
      }
    }
    std::vector<int64_t> balances(history_.statements.size());
    for (uint32_t i = 0; i < credit_.size(); ++i) {
      int64_t& balance = balances[history_.assignments[i].statement];
      is_trusted_[i] = balance > 0;
      if (IsOwn(i)) balance += credit_[i] > 0 ? 1 : -1;
    }
  }

  [[nodiscard]] uint32_t FirstWith(const OddNumber& odd) const {
    uint32_t best = History::kNothing;
    const auto rank = [&](uint32_t i) {
      return std::tuple(!IsOwn(i), history_.StatementOf(i).identity != "p",
                        std::abs(history_.assignments[i].value - odd.value));
    };
    for (uint32_t i = 0; i < own_.kinds.size(); ++i) {
      const double value = history_.assignments[i].value;
      const bool is_near = value == odd.value || (std::isnan(value) && std::isnan(odd.value)) ||
                           std::abs(value - odd.value) <= odd.slack + SlackOf(value, epsilon_);
      if (is_near && (best == History::kNothing || rank(i) < rank(best))) best = i;
    }
    return best;
  }

  void FindTrail(const OddNumber& odd) {
    std::vector<bool> is_seen(own_.kinds.size());
    if (const uint32_t end = FirstWith(odd); end != History::kNothing) trail_ = {end};
    for (size_t next = 0; next < trail_.size(); ++next) {
      for (const uint32_t source : history_.SourcesOf(trail_[next])) {
        if (IsOwn(source) && !is_seen[source]) trail_.push_back(source);
        is_seen[source] = true;
      }
    }
    std::ranges::sort(trail_);
  }

  const Values& own_;
  const Values& other_;
  const History& history_;
  double epsilon_;
  std::vector<uint8_t> credit_;   // How many more statements back it reaches.
  std::vector<bool> is_trusted_;  // Most earlier values of its statement's own have credit.
  std::vector<uint32_t> trail_;
};

// Each program has values that the other never names. A slip mostly leaves its value within a
// factor of two of the right one, so such a pair comes before the first of each.
std::pair<uint32_t, uint32_t> MostAlike(const History& port, const std::vector<uint32_t>& roots,
                                        const History& reference,
                                        const std::vector<uint32_t>& their_roots) {
  std::pair best(roots.front(), their_roots.empty() ? History::kNothing : their_roots.front());
  double least = std::numbers::ln2;
  for (const uint32_t own : roots) {
    for (const uint32_t other : their_roots) {
      const double apart = std::abs(
          std::log(std::abs(port.assignments[own].value / reference.assignments[other].value)));
      if (apart < least) std::tie(best, least) = std::pair(std::pair(own, other), apart);
    }
  }
  return best;
}

}  // namespace

std::optional<Parting> FindParting(const History& reference, const History& port,
                                   const std::array<OddNumber, 2>& odd, double port_epsilon) {
  Values theirs(reference);
  Values own(port);
  MarkShared(theirs, own, port_epsilon);
  WayBack way(own, theirs, port_epsilon);
  const std::vector<uint32_t> roots = way.RootsOf(odd[1]);
  if (roots.empty()) return std::nullopt;
  const std::vector<uint32_t> their_roots = WayBack(theirs, own, port_epsilon).RootsOf(odd[0]);
  const auto [root, their_root] = MostAlike(port, roots, reference, their_roots);
  Parting parting{{port.PlaceOf(root, true)},
                  way.LinesBefore(root),
                  way.LinesAfter(root),
                  root >= port.first_recent};
  if (their_root != History::kNothing)
    parting.statement.reference = reference.PlaceOf(their_root, true);
  return parting;
}

}  // namespace stagescope
