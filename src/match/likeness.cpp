#include "match/likeness.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.hpp"
#include "base/transformed.hpp"
#include "match/padding.hpp"
#include "match/serial_order.hpp"
#include "trace/conform.hpp"

namespace stagescope::likeness {
namespace {

constexpr size_t kSampledCalls = 12;
constexpr size_t kSampledCells = 1024;

void TurnPlaces(const FieldInfo& field, const std::vector<size_t>& axes,
                std::vector<std::pair<int64_t, double>>& cells) {
  const Shape& whole = WholeShape(field);
  if (axes.empty() || whole.size() != axes.size()) return;
  const Shape turned =
      DenseStrides(Transformed(axes, [&](size_t axis) { return whole[axis]; }), field.order);
  const Shape steps = DenseStrides(whole, field.order);
  for (auto& [place, value] : cells) {
    const int64_t old = std::exchange(place, 0);
    for (size_t at = 0; at < axes.size(); ++at)
      place += old / steps[axes[at]] % whole[axes[at]] * turned[at];
  }
  std::ranges::sort(cells, {}, &std::pair<int64_t, double>::first);
}

void AddSamples(const Trace& trace, CaptureId id, size_t call, const Turn& turn,
                Variable& variable) {
  if (!CanConformTo(trace, id)) return;
  const auto side = static_cast<size_t>(trace.SideOf(id));
  auto cells = TouchedCells(ReadExpected(trace, id), turn.as_in_c);
  TurnPlaces(trace.FieldOf(id), turn.axes, cells);
  if (variable.first_capture[side] == kNone) {
    variable.first_capture[side] = id;
    variable.touched[side] = cells.size();
  }
  // The same cells on both sides, however many each has.
  const uint64_t step = std::bit_ceil((trace.FieldOf(id).cells() / kSampledCells) + 1);
  const auto sample = [&](int64_t key, double value, Samples& samples) {
    const bool is_chosen =
        key == 0 || ((static_cast<uint64_t>(key) * 0x9E3779B97F4A7C15U) >> 32U) % step == 0;
    if (is_chosen && value != 0 && std::isfinite(value)) samples.push_back({{call, key}, value});
  };
  for (size_t at = 0; at < cells.size(); ++at) {
    sample(cells[at].first, cells[at].second, *variable.samples[side]);
    sample(static_cast<int64_t>(at), cells[at].second, variable.in_turn[side]);
  }
}

// Calls `each` with the relative distance of every cell that both have.
void ForEachInBoth(const Samples& first, const Samples& second, const auto& each) {
  auto other = second.begin();
  for (const auto& [place, value] : first) {
    while (other != second.end() && other->first < place) ++other;
    if (other == second.end() || other->first != place) continue;
    each(std::abs(value - other->second) / std::max(std::abs(value), std::abs(other->second)));
  }
}

// A bug may have spoilt some cells, or moved all of them a little.
double MeanLikeness(const Samples& first, const Samples& second) {
  double sum = 0;
  double count = 0;
  ForEachInBoth(first, second, [&](double apart) {
    // One digit counts for a half, and four for all.
    sum += apart > 0.1 ? 0 : std::min(1.0, (2 - std::log10(apart + 1e-300)) / 6);
    ++count;
  });
  return count == 0
             ? 0
             : sum /
                   std::max(count, static_cast<double>(std::min(first.size(), second.size())) / 2);
}

Samples EarliestOf(const Samples& samples) {
  const auto is_later = [&](const auto& sample) {
    return sample.first.first > samples.front().first.first;
  };
  return {samples.begin(), std::ranges::find_if(samples, is_later)};
}

// A bug anywhere may spoil every later call, so for arrays the first counts most.
double ValueLikeness(const Samples& first, const Samples& second) {
  const double all = MeanLikeness(first, second);
  const Samples earliest = EarliestOf(first);
  return earliest.size() < 2
             ? all
             : std::max(all, ((3 * MeanLikeness(earliest, EarliestOf(second))) + all) / 4);
}

bool HasNamesake(const Variable& variable, const Stage& in) {
  const auto found = in.variables.find(variable.key);
  return found != in.variables.end() && found->second.is_real == variable.is_real;
}

// Whether two outputs are of about one size, in cells and in values.
bool AreKin(const Variable& first, const Variable& second) {
  constexpr double kMostApart = 8;
  const auto largest = [](const Variable& variable) {
    double most = 0;
    for (const auto& [place, value] : *variable.samples[1]) most = std::max(most, std::abs(value));
    return most;
  };
  const auto [smaller, larger] = std::minmax({largest(first), largest(second)});
  const auto [fewer, more] = std::minmax(first.cells, second.cells);
  return first.is_complex == second.is_complex && larger <= kMostApart * smaller &&
         4 * more <= 5 * fewer;
}

// Of two inputs: whether they have about as many cells, and nearly all of those in the first call
// have the same first digit.
bool AreAlikeThroughout(const Variable& first, const Variable& second) {
  constexpr double kMostApart = 0.1;
  const auto [fewer, more] = std::minmax(first.touched[0], second.touched[0]);
  const auto agree = [](const Samples& a, const Samples& b) {
    double all = 0;
    double apart = 0;
    ForEachInBoth(EarliestOf(a), b, [&](double distance) {
      ++all;
      apart += distance > kMostApart;
    });
    return apart <= kMostApart * all;
  };
  return more <= 2 * fewer && (agree(*first.samples[0], *second.samples[0]) ||
                               (more == fewer && agree(first.in_turn[0], second.in_turn[0])));
}

// `u = vwind` and `v = uwind` is a swap in the port, whatever the values say.
void Uncross(std::vector<VariableMatch>& matches) {
  const auto begin_alike = [](const Variable* first, const Variable* second) {
    const std::string_view a = LastPart(first->key, '.');
    const std::string_view b = LastPart(second->key, '.');
    return a.starts_with(b) || b.starts_with(a) || a.ends_with(b) || b.ends_with(a);
  };
  for (VariableMatch& one : matches) {
    for (VariableMatch& other : matches) {
      if (!begin_alike(one.reference, one.run) && !begin_alike(other.reference, other.run) &&
          begin_alike(one.reference, other.run) && begin_alike(other.reference, one.run))
        std::swap(one.run, other.run);
    }
  }
}

}  // namespace

VariableMatch MatchOf(const Variable& first, const Variable& second) {
  VariableMatch match{&first, &second, NameLikeness(first.key, second.key)};
  // If each has both names, to use the one for the other is a bug.
  const bool are_others = first.is_in_both && second.is_in_both && match.names == 0 &&
                          !first.is_output() && !second.is_output();
  if (are_others || first.is_real != second.is_real || first.is_complex != second.is_complex)
    return {&first, &second};
  for (const size_t side : {0U, 1U}) {
    const auto& [a, b] = std::tie(first.samples[side], second.samples[side]);
    if (!a || !b || (side == 0 && (first.is_output() || second.is_output()))) continue;
    // Single numbers are often equal by chance.
    const bool is_lone = !a->empty() && a->back().first.second == 0;
    const double likeness = ValueLikeness(*a, *b);
    // Nothing but their values pairs these two, and a difference would be blamed on other code.
    if (side == 0 && match.names <= kLeastLikeness && !AreAlikeThroughout(first, second)) continue;
    if (!is_lone || match.names > kLeastLikeness ||
        (first.is_real && (likeness > 0.9 || side == 1)))
      match.values = likeness;
    const double in_turn = first.axes > 1 && first.touched[side] == second.touched[side]
                               ? ValueLikeness(first.in_turn[side], second.in_turn[side])
                               : 0;
    match.is_padded = in_turn > std::max(likeness + kLeastShared, kLeastLikeness);
    if (match.is_padded) match.values = in_turn;
    // One may hold the components of a vector, and the other one of them.
    const auto [fewer, more] = std::minmax(first.touched[side], second.touched[side]);
    if (fewer > 0 && 2 * more > 3 * fewer && match.names < 1 &&
        std::min(match.names, match.values) <= kLeastLikeness)
      return {&first, &second};
  }
  return match;
}

std::string_view LastPart(std::string_view name, char separator) {
  return name.substr(name.rfind(separator) + 1);
}

std::string ParentOf(const std::string& path) {
  return path.substr(0, path.size() - LastPart(path, '/').size());
}

bool IsSection(const Stage& stage) { return LastPart(stage.path, '/').starts_with(kSectionPrefix); }

bool IsOwnCode(const Stage& stage) {
  return LastPart(stage.path, '/') == kOwnCode || stage.path == "main";
}

std::vector<Stage> StagesOf(const Trace& trace, bool with_values, const Turn& turn) {
  std::vector<Stage> stages;
  std::map<uint32_t, size_t> places;
  for (CallId call = 0; call < trace.calls().size(); ++call) {
    const auto [place, is_new] = places.try_emplace(trace.calls()[call].stage, stages.size());
    if (is_new) stages.push_back({trace.PathOf(call)});
    stages[place->second].calls.push_back(call);
  }
  for (Stage& stage : stages) {
    if (trace.IsConcurrent(trace.calls()[stage.calls[0]].stage)) SortAsIfSerial(trace, stage.calls);
    const size_t step = (stage.calls.size() + kSampledCalls - 1) / kSampledCalls;
    for (size_t i = 0; i < stage.calls.size(); ++i) {
      for (const CaptureId id : trace.CapturesOf(stage.calls[i])) {
        const FieldInfo& field = trace.FieldOf(id);
        Variable& variable = stage.variables[Lowercase(field.name)];
        variable.axes =
            variable.name.empty() || variable.axes == field.shape.size() ? field.shape.size() : 0;
        variable.name = field.name;
        variable.key = Lowercase(field.name);
        variable.is_real = IsFloating(field.type);
        variable.is_complex = IsComplex(field.type);
        variable.epsilon = Traits(field.type).epsilon;
        if (trace.SideOf(id) == Side::kOutput)
          variable.cells = std::max(variable.cells, field.cells());
        variable.is_private = field.found && field.found->is_private;
        auto& samples = variable.samples[static_cast<size_t>(trace.SideOf(id))];
        if (!samples) samples.emplace();
        if (with_values && i % step == 0) AddSamples(trace, id, i, turn, variable);
      }
    }
  }
  return stages;
}

double NameLikeness(std::string_view first, std::string_view second) {
  if (first == second) return 1;
  if (first.size() > second.size()) std::swap(first, second);
  if (LastPart(first, '.') == LastPart(second, '.')) return 0.9;
  const auto is_break = [](char letter) { return letter == '_' || letter == '.'; };
  const auto is_alike = [&](char a, char b) { return a == b || (is_break(a) && is_break(b)); };
  const size_t rest = second.size() - first.size();
  const double share = static_cast<double>(first.size()) / static_cast<double>(second.size());
  if (std::ranges::equal(first, second.substr(rest), is_alike) &&
      (rest == 0 || is_break(second[rest - 1])))
    return 0.6 + (0.3 * share);
  return second.starts_with(first) && is_break(second[first.size()]) ? 0.4 * share : 0;
}

std::vector<VariableMatch> MatchVariables(const Stage& reference, const Stage& run) {
  std::vector<VariableMatch> candidates;
  for (const auto& [name, first] : reference.variables) {
    for (const auto& [other_name, second] : run.variables) {
      if (other_name != name && (HasNamesake(first, run) || HasNamesake(second, reference)))
        continue;
      if (const VariableMatch match = MatchOf(first, second); match.likeness() >= kLeastLikeness)
        candidates.push_back(match);
    }
  }
  std::ranges::stable_sort(candidates, std::greater(), &VariableMatch::likeness);
  std::set<const Variable*> taken;
  std::vector<VariableMatch> matches;
  for (const VariableMatch& match : candidates) {
    if (taken.contains(match.reference) || taken.contains(match.run)) continue;
    taken.insert({match.reference, match.run});
    matches.push_back(match);
  }
  Uncross(matches);
  // An output that is wrong has lost the values to be known by.
  const auto left_over = [&](const Stage& stage) {
    std::vector<const Variable*> outputs;
    for (const auto& [name, variable] : stage.variables) {
      if (variable.is_output() && variable.is_real && !variable.is_private &&
          !taken.contains(&variable))
        outputs.push_back(&variable);
    }
    return outputs;
  };
  const std::vector<const Variable*> first = left_over(reference);
  const std::vector<const Variable*> second = left_over(run);
  for (const Variable* a : first) {
    const auto is_kin = [&](const Variable* b) { return AreKin(*a, *b); };
    const auto b = std::ranges::find_if(second, is_kin);
    if (std::ranges::count_if(second, is_kin) == 1 &&
        std::ranges::count_if(first, [&](const Variable* other) { return AreKin(*other, **b); }) ==
            1)
      matches.push_back({a, *b, 0, kLeastShared});
  }
  return matches;
}

double StageLikeness(const Stage& reference, const Stage& run, double worth_of_name) {
  if (reference.calls.size() != run.calls.size()) return 0;
  const auto weight = [](const Variable& variable) {
    return (variable.is_output() ? 1 : 0.1) * (variable.is_real ? 1 : 0.2);
  };
  double whole = 0;
  double shared = 0;
  bool shares_output = false;
  for (const Stage* stage : {&reference, &run}) {
    for (const auto& [name, variable] : stage->variables) whole += weight(variable);
  }
  for (const auto& [first, second, names, values, is_padded] : MatchVariables(reference, run)) {
    if (first->is_output() != second->is_output()) continue;
    const double worth = values + (names > kLeastLikeness ? worth_of_name : 0);
    shared += 2 * weight(*first) * worth;
    shares_output = shares_output || first->is_output();
  }
  return shares_output ? shared / whole : 0;
}

bool Contradict(const Stage& reference, const Stage& run) {
  return std::ranges::any_of(MatchVariables(reference, run), [](const VariableMatch& match) {
    const auto& [first, second] = std::tie(match.reference->samples[1], match.run->samples[1]);
    return first && second && !(first->empty() && second->empty()) && match.values <= kLeastShared;
  });
}

bool EndAlike(const Stage& reference, const Stage& run) {
  return std::ranges::any_of(MatchVariables(reference, run), [](const VariableMatch& match) {
    const auto& [first, second] = std::tie(*match.reference, *match.run);
    if (!first.is_real || !first.is_output() || !second.is_output()) return false;
    const double rounding = std::sqrt(std::max(first.epsilon, second.epsilon));
    int64_t balance = 0;
    ForEachInBoth(EarliestOf(match.is_padded ? first.in_turn[1] : *first.samples[1]),
                  match.is_padded ? second.in_turn[1] : *second.samples[1],
                  [&](double apart) { balance += apart <= rounding ? 1 : -1; });
    return balance > 0;
  });
}

bool StartAlike(const Stage& reference, const Stage& run) {
  if (StageLikeness(reference, run, kRoutinesName) == 0) return false;
  size_t arrays = 0;
  size_t alike = 0;
  for (const auto& [first, second, names, values, is_padded] : MatchVariables(reference, run)) {
    if (!first->is_real || !first->samples[0] || !second->samples[0]) continue;
    // Later calls have what the first has spoilt.
    Samples earliest = *first->samples[0];
    std::erase_if(earliest, [](const auto& sample) { return sample.first.first > 0; });
    arrays += !earliest.empty();
    alike += ValueLikeness(earliest, *second->samples[0]) > kLeastLikeness;
  }
  return arrays > 0 && alike == arrays;
}

}  // namespace stagescope::likeness
