#include "locate/locate.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/text.hpp"
#include "locate/assignment_index.hpp"

namespace stagescope {
namespace {

constexpr uint32_t kNothing = History::kNothing;
// Two values are the same within this many times the noise, and as many ulp.
constexpr double kSameWithin = 16;
constexpr size_t kSampledAssignments = 2000;

// One program, seen against the other.
class Program {
 public:
  Program(const AssignmentIndex& own, const AssignmentIndex& other, double epsilon,
          double noise_scale)
      : own_(own),
        other_(other),
        history_(own.history),
        epsilon_(epsilon),
        noise_scale_(noise_scale) {}

  // The assignments that the other lacks and that lead to `last`, which is among them, by time.
  std::vector<uint32_t> TrailTo(uint32_t last) {
    std::set<uint32_t> seen;
    std::vector<uint32_t> trail;
    if (last != kNothing) trail.push_back(last);
    for (size_t next = 0; next < trail.size(); ++next) {
      for (const uint32_t source : history_.SourcesOf(trail[next])) {
        if (seen.insert(source).second && IsForeign(source)) trail.push_back(source);
      }
    }
    std::ranges::sort(trail);
    return trail;
  }

  // A value that only this program has a name for differs from the other's without being wrong. It
  // counts only if the other has most values of its statement, or no name in common.
  [[nodiscard]] uint32_t FirstOf(const std::vector<uint32_t>& trail) {
    const auto has_line = [&](uint32_t i) { return history_.StatementOf(i).line != 0; };
    const auto shared = std::ranges::find_if(
        trail, [&](uint32_t i) { return has_line(i) && other_.Has(history_.NameOf(i)); });
    for (auto at = trail.begin(); at != shared; ++at) {
      if (has_line(*at) && (shared == trail.end() || IsSharedResult(*at) ||
                            IsMostlyEqual(history_.assignments[*at].statement)))
        return *at;
    }
    return shared == trail.end() ? kNothing : *shared;
  }

  // The other's assignment at the same place in the same variable, whatever its value.
  [[nodiscard]] uint32_t OppositeOf(uint32_t i) const {
    const std::string& name = history_.NameOf(i);
    if (!other_.Has(name)) return kNothing;
    const auto theirs = other_.To(name, history_.assignments[i].cell);
    return theirs.size() == own_.To(name, history_.assignments[i].cell).size()
               ? theirs[own_.PlaceOf(i)]
               : kNothing;
  }

  // An assignment by the other's statement that does the work of this one's, or else by the one
  // that comes just before where it should be.
  uint32_t CounterpartOf(uint32_t i) {
    for (uint32_t back = 0; back <= i && back < kSampledAssignments; ++back) {
      const uint32_t at = i - back;
      if (history_.StatementOf(at).line == 0) continue;
      if (const uint32_t found = PartnerOfStatement(history_.assignments[at].statement);
          found != kNothing)
        return found;
    }
    return kNothing;
  }

 private:
  [[nodiscard]] bool AreSame(uint32_t own, uint32_t other) const {
    const History::Assignment& a = history_.assignments[own];
    const History::Assignment& b = other_.history.assignments[other];
    const double allowed = (noise_scale_ * (a.noise + b.noise)) + (epsilon_ * std::abs(a.value));
    return a.value == b.value || (std::isnan(a.value) && std::isnan(b.value)) ||
           (std::isfinite(a.value) && std::abs(a.value - b.value) <= kSameWithin * allowed);
  }

  [[nodiscard]] uint32_t SameAmong(uint32_t i, std::span<const uint32_t> by_value) const {
    constexpr std::ptrdiff_t kNeighbours = 3;
    const std::ptrdiff_t middle =
        std::ranges::lower_bound(
            by_value, history_.assignments[i].value, {},
            [&](uint32_t other) { return other_.history.assignments[other].value; }) -
        by_value.begin();
    for (std::ptrdiff_t step = 0; step < 2 * kNeighbours; ++step) {
      const auto at =
          static_cast<size_t>(step % 2 == 0 ? middle + (step / 2) : middle - 1 - (step / 2));
      if (at < by_value.size() && AreSame(i, by_value[at])) return by_value[at];
    }
    return kNothing;
  }

  [[nodiscard]] uint32_t SameInCell(uint32_t i) const {
    constexpr size_t kMostSearched = 64;
    if (const uint32_t opposite = OppositeOf(i); opposite != kNothing)
      return AreSame(i, opposite) ? opposite : kNothing;
    const auto theirs = other_.To(history_.NameOf(i), history_.assignments[i].cell);
    if (theirs.size() > kMostSearched) return SameAmong(i, other_.ByValue(history_.NameOf(i)));
    const auto same =
        std::ranges::find_if(theirs, [&](uint32_t other) { return AreSame(i, other); });
    return same == theirs.end() ? kNothing : *same;
  }

  template <class Each>
  static void Sample(std::span<const uint32_t> list, Each each) {
    for (size_t at = 0; at < list.size(); at += (list.size() / kSampledAssignments) + 1)
      each(list[at]);
  }

  // Whether the other gives the variable the same values, but in another order or layout.
  bool IsRearranged(const std::string& name) {
    const auto [known, is_new] = is_rearranged_.try_emplace(name);
    if (!is_new) return known->second;
    size_t all = 0;
    size_t anywhere = 0;
    size_t in_cell = 0;
    Sample(own_.To(name), [&](uint32_t i) {
      if (history_.assignments[i].value == 0) return;
      ++all;
      anywhere += SameAmong(i, other_.ByValue(name)) != kNothing;
      in_cell += SameInCell(i) != kNothing;
    });
    return known->second = 2 * in_cell < all && 100 * anywhere >= 99 * all;
  }

  uint32_t EqualOf(uint32_t i) {
    const std::string& name = history_.NameOf(i);
    if (!other_.Has(name)) return SameAmong(i, other_.ByValue());
    return IsRearranged(name) ? SameAmong(i, other_.ByValue(name)) : SameInCell(i);
  }

  // An argument may be equal to some value of the other's by chance, so what it copies decides too.
  bool IsForeign(uint32_t i) {
    if (EqualOf(i) == kNothing) return true;
    return !other_.Has(history_.NameOf(i)) &&
           std::ranges::any_of(history_.SourcesOf(i), [&](uint32_t source) {
             return history_.assignments[source].value == history_.assignments[i].value &&
                    other_.Has(history_.NameOf(source)) && EqualOf(source) == kNothing;
           });
  }

  // Whether a function that both programs have returns it.
  [[nodiscard]] bool IsSharedResult(uint32_t i) const {
    const History::Statement& statement = history_.StatementOf(i);
    return statement.identity == "r" &&
           std::ranges::any_of(other_.history.statements, [&](const History::Statement& other) {
             return Lowercase(other.routine) == Lowercase(statement.routine);
           });
  }

  bool IsMostlyEqual(uint32_t statement) {
    size_t all = 0;
    size_t same = 0;
    Sample(AssignmentsOf(statement), [&](uint32_t i) {
      if (history_.assignments[i].value == 0) return;
      ++all;
      same += EqualOf(i) != kNothing;
    });
    return 2 * same > all;
  }

  std::span<const uint32_t> AssignmentsOf(uint32_t statement) {
    if (by_statement_.empty()) {
      by_statement_.resize(history_.statements.size());
      for (uint32_t i = 0; i < history_.assignments.size(); ++i)
        by_statement_[history_.assignments[i].statement].push_back(i);
    }
    return by_statement_[statement];
  }

  // One of its assignments, or kNothing.
  uint32_t PartnerOfStatement(uint32_t statement) {
    const auto [known, is_new] = partners_.try_emplace(statement, kNothing);
    if (!is_new) return known->second;
    std::map<uint32_t, std::pair<size_t, uint32_t>> votes;
    Sample(AssignmentsOf(statement), [&](uint32_t i) {
      if (!other_.Has(history_.NameOf(i))) return;
      uint32_t other = OppositeOf(i);
      if (other == kNothing && history_.assignments[i].value != 0) other = EqualOf(i);
      if (other == kNothing || other_.history.StatementOf(other).line == 0) return;
      auto& [count, example] = votes[other_.history.assignments[other].statement];
      if (count++ == 0) example = other;
    });
    const auto best =
        std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second.first; });
    if (best != votes.end()) return known->second = best->second.second;
    // With no value in common, the statements that assign to one name pair in the order of their
    // lines.
    const uint32_t first = AssignmentsOf(statement).front();
    const std::string& name = history_.NameOf(first);
    if (!other_.Has(name)) return kNothing;
    const auto lines = [&](const AssignmentIndex& index) {
      std::map<uint32_t, uint32_t> by_line;
      for (const uint32_t i : index.To(name))
        by_line.try_emplace(index.history.StatementOf(i).line, i);
      return by_line;
    };
    const auto own = lines(own_);
    const auto theirs = lines(other_);
    if (own.size() != theirs.size()) return kNothing;
    return known->second =
               std::next(theirs.begin(),
                         std::distance(own.begin(), own.find(history_.statements[statement].line)))
                   ->second;
  }

  const AssignmentIndex& own_;
  const AssignmentIndex& other_;
  const History& history_;
  double epsilon_;
  double noise_scale_;
  std::map<std::string, bool> is_rearranged_;
  std::vector<std::vector<uint32_t>> by_statement_;
  std::map<uint32_t, uint32_t> partners_;
};

// The assignment that gave the cell its value.
uint32_t LastAssignment(const History& history, const WrongCell& wrong, double value) {
  const std::string name = PlainName(wrong.variable);
  uint32_t elsewhere = kNothing;
  for (auto i = wrong.is_input ? history.first_own
                               : static_cast<uint32_t>(history.assignments.size());
       i-- > 0;) {
    const History::Assignment& assignment = history.assignments[i];
    if (assignment.value != value && !(std::isnan(assignment.value) && std::isnan(value))) continue;
    if (history.NameOf(i) == name && assignment.cell == wrong.cell) return i;
    // A copy of memory, a result or an argument leaves no assignment to the cell itself.
    if (elsewhere == kNothing && value != 0) elsewhere = i;
  }
  return elsewhere;
}

}  // namespace

std::optional<GuiltyStatement> LocateStatement(const History& reference, const History& port,
                                               const WrongCell& wrong, double port_epsilon) {
  const uint32_t their_last = LastAssignment(reference, wrong, wrong.reference);
  const double own_epsilon = their_last == kNothing
                                 ? port_epsilon
                                 : Traits(reference.StatementOf(their_last).type).epsilon;
  const double noise_scale = std::max(1.0, port_epsilon / own_epsilon);
  const AssignmentIndex reference_index(reference);
  const AssignmentIndex port_index(port);
  Program theirs(reference_index, port_index, port_epsilon, noise_scale);
  Program own(port_index, reference_index, port_epsilon, noise_scale);
  const std::vector<uint32_t> their_trail = theirs.TrailTo(their_last);
  const std::vector<uint32_t> own_trail = own.TrailTo(LastAssignment(port, wrong, wrong.port));
  const uint32_t their_first = theirs.FirstOf(their_trail);
  const uint32_t own_first = own.FirstOf(own_trail);
  if (their_first != kNothing && own_first != kNothing &&
      (reference.NameOf(their_first) == port.NameOf(own_first) ||
       port.StatementOf(own_first).identity == "r")) {
    const uint32_t opposite = own.OppositeOf(own_first);
    return GuiltyStatement{port.PlaceOf(own_first, true),
                           reference.PlaceOf(opposite == kNothing ? their_first : opposite, true)};
  }
  // The port may have left out an assignment, and computed its first wrong value without it.
  const bool is_omitted =
      their_first != kNothing &&
      (own_first == kNothing || std::ranges::any_of(their_trail, [&](uint32_t i) {
         return i > their_first && reference.NameOf(i) == port.NameOf(own_first);
       }));
  if (is_omitted) {
    const uint32_t opposite = theirs.OppositeOf(their_first);
    const uint32_t place = opposite != kNothing ? opposite : theirs.CounterpartOf(their_first);
    if (place != kNothing) {
      return GuiltyStatement{port.PlaceOf(place, place == opposite),
                             reference.PlaceOf(their_first, true)};
    }
  }
  if (own_first == kNothing) return std::nullopt;
  const uint32_t opposite = own.OppositeOf(own_first);
  const uint32_t place = opposite != kNothing ? opposite : own.CounterpartOf(own_first);
  GuiltyStatement guilty{port.PlaceOf(own_first, true)};
  if (place != kNothing) guilty.reference = reference.PlaceOf(place, place == opposite);
  return guilty;
}

}  // namespace stagescope
