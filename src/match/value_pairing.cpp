#include "match/value_pairing.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/text.hpp"
#include "match/conformed_run.hpp"
#include "match/pairing.hpp"
#include "trace/conform.hpp"

namespace stagescope {
namespace {

constexpr size_t kSampledCalls = 12;
constexpr size_t kSampledCells = 1024;
// Of 1 for values that agree, and 1 for names that do.
constexpr double kLeastLikeness = 0.5;
// What a variable's name alone is worth. Many routines have variables of the same names.
constexpr double kRoutinesName = 0.3;
constexpr double kSectionsName = 0.6;
constexpr double kLeastShared = 0.2;

// By the call's place in the sample and the cell's in its variable. It has no zeros.
using Samples = std::vector<std::pair<std::pair<size_t, int64_t>, double>>;

struct Variable {
  std::string name;
  std::string key;  // In lower case; in a section, that of its partner in the routine.
  std::array<std::optional<Samples>, 2> samples;  // By side.
  bool is_real = false;

  [[nodiscard]] bool is_output() const { return samples[1].has_value(); }
};

struct Stage {
  std::string path;
  std::vector<CallId> calls;
  std::map<std::string, Variable> variables;  // By key.
};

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

void AddSamples(const Trace& trace, CaptureId id, size_t place, Samples& samples) {
  if (!CanConformTo(trace, id)) return;
  const ExpectedField field = ReadExpected(trace, id);
  // The same cells on both sides, however many each has.
  const uint64_t step = std::bit_ceil((field.info.cells() / kSampledCells) + 1);
  const std::vector<int64_t> places = PlacesOf(field.info);
  for (uint64_t cell = 0; cell < places.size(); ++cell) {
    const int64_t index = places[cell];
    if (((static_cast<uint64_t>(index) * 0x9E3779B97F4A7C15U) >> 32U) % step != 0 && index != 0)
      continue;
    const double value = field.Has(cell) ? Value::Load(field.info.type, field.At(cell)).Real() : 0;
    if (value != 0 && std::isfinite(value)) samples.push_back({{place, index}, value});
  }
}

// In the order of their first calls, so a parent comes first.
std::vector<Stage> StagesOf(const Trace& trace, bool with_values) {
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
        variable.name = field.name;
        variable.key = Lowercase(field.name);
        variable.is_real = IsFloating(field.type);
        auto& samples = variable.samples[static_cast<size_t>(trace.SideOf(id))];
        if (!samples) samples.emplace();
        if (with_values && i % step == 0) AddSamples(trace, id, i, *samples);
      }
    }
  }
  return stages;
}

// `v_pt` is like `pt`, and `constants.g` like `g`.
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

// A bug may have spoilt some cells, or moved all of them a little.
double ValueLikeness(const Samples& first, const Samples& second) {
  double sum = 0;
  double count = 0;
  auto other = second.begin();
  for (const auto& [place, value] : first) {
    while (other != second.end() && other->first < place) ++other;
    if (other == second.end() || other->first != place) continue;
    const double apart =
        std::abs(value - other->second) / std::max(std::abs(value), std::abs(other->second));
    // One digit counts for a half, and four for all.
    sum += apart > 0.1 ? 0 : std::min(1.0, (2 - std::log10(apart + 1e-300)) / 6);
    ++count;
  }
  return count == 0
             ? 0
             : sum /
                   std::max(count, static_cast<double>(std::min(first.size(), second.size())) / 2);
}

struct VariableMatch {
  const Variable* reference;
  const Variable* run;
  double names = 0;
  double values = 0;

  // Names that agree outweigh values, or a port that swaps two arrays would pass.
  [[nodiscard]] double likeness() const {
    return (names > kLeastLikeness ? 2 * names : names) + values + (names == 1 ? 2 : 0);
  }
};

VariableMatch MatchOf(const Variable& first, const Variable& second) {
  VariableMatch match{&first, &second, NameLikeness(first.key, second.key)};
  if (first.is_real != second.is_real && match.names < 1) return {&first, &second};
  for (const size_t side : {0U, 1U}) {
    const auto& [a, b] = std::tie(first.samples[side], second.samples[side]);
    if (!a || !b || (side == 0 && (first.is_output() || second.is_output()))) continue;
    // Single numbers are often equal by chance.
    const bool is_lone = !a->empty() && a->back().first.second == 0;
    const double likeness = ValueLikeness(*a, *b);
    if (!is_lone || match.names > kLeastLikeness ||
        (first.is_real && (likeness > 0.9 || side == 1)))
      match.values = likeness;
  }
  return match;
}

std::vector<VariableMatch> MatchVariables(const Stage& reference, const Stage& run) {
  std::vector<VariableMatch> candidates;
  for (const auto& [name, first] : reference.variables) {
    const bool has_namesake = run.variables.contains(name);
    for (const auto& [other_name, second] : run.variables) {
      if (has_namesake ? other_name != name : reference.variables.contains(other_name)) continue;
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
  return matches;
}

// The mean over the outputs of both, where inputs count for a little. 0 unless an output matches.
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
  for (const auto& [first, second, names, values] : MatchVariables(reference, run)) {
    if (first->is_output() != second->is_output()) continue;
    const double worth = values + (names > kLeastLikeness ? worth_of_name : 0);
    shared += 2 * weight(*first) * worth;
    shares_output = shares_output || first->is_output();
  }
  return shares_output ? shared / whole : 0;
}

// Whether an output of one name has quite other values, as when two loops are cut differently.
bool Contradict(const Stage& reference, const Stage& run) {
  return std::ranges::any_of(MatchVariables(reference, run), [](const VariableMatch& match) {
    const auto& [first, second] = std::tie(match.reference->samples[1], match.run->samples[1]);
    return first && second && !(first->empty() && second->empty()) && match.values < kLeastShared;
  });
}

class ValuePairer {
 public:
  ValuePairer(const Trace& reference, const Trace& run)
      : reference_(StagesOf(reference, true)),
        run_(StagesOf(run, true)),
        partners_(reference_.size()) {}

  ValuePairing Run() {
    for (const Stage& stage : run_) by_path_[Lowercase(stage.path)] = &stage;
    for (const Stage& stage : reference_) {
      if (!IsSection(stage) && by_path_.contains(Lowercase(stage.path)))
        taken_.insert(by_path_[Lowercase(stage.path)]);
    }
    for (size_t i = 0; i < reference_.size(); ++i) {
      if (!IsSection(reference_[i])) PairRoutine(i);
    }
    PairSections("", "");
    for (size_t i = 0; i < reference_.size(); ++i) {
      if (partners_[i] == nullptr || IsSection(reference_[i])) continue;
      HandNamesToSections(reference_[i], *partners_[i]);
      PairSections(reference_[i].path + "/", partners_[i]->path + "/");
    }
    for (size_t i = 0; i < reference_.size(); ++i) WriteStage(i);
    for (size_t i = 0; i < reference_.size(); ++i) {
      if (partners_[i] != nullptr) WriteFields(reference_[i], *partners_[i]);
    }
    return std::move(result_);
  }

 private:
  // Where it is in the run, unless a rule of its own says otherwise.
  [[nodiscard]] std::string MovedPath(const Stage& stage) const {
    const auto parent = moved_.find(ParentOf(stage.path));
    return parent == moved_.end() ? stage.path
                                  : parent->second + std::string(LastPart(stage.path, '/'));
  }
  [[nodiscard]] const Stage* RunStageAt(const std::string& path) const {
    const auto found = by_path_.find(Lowercase(path));
    return found == by_path_.end() ? nullptr : found->second;
  }

  // The innermost stage of the run around it that has a partner; null if there is none.
  [[nodiscard]] const Stage* PairedAround(const Stage& stage) const {
    for (std::string path = ParentOf(stage.path); !path.empty(); path = ParentOf(path)) {
      path.pop_back();
      if (const Stage* outer = RunStageAt(path); taken_.contains(outer) && outer != nullptr)
        return outer;
    }
    return nullptr;
  }

  void PairRoutine(size_t i) {
    const Stage& stage = reference_[i];
    const std::string path = MovedPath(stage);
    const Stage* best = RunStageAt(path);
    const Stage* around = nullptr;
    for (size_t outer = 0; outer < i; ++outer) {
      if (partners_[outer] != nullptr && stage.path.starts_with(reference_[outer].path + "/"))
        around = partners_[outer];
    }
    double most = kLeastLikeness;
    for (const Stage& other :
         best == nullptr ? std::span<const Stage>(run_) : std::span<const Stage>()) {
      if (taken_.contains(&other) || IsSection(other) || IsOwnCode(stage) || IsOwnCode(other) ||
          PairedAround(other) != around)
        continue;
      const double names =
          NameLikeness(Lowercase(LastPart(stage.path, '/')), Lowercase(LastPart(other.path, '/')));
      const double likeness = StageLikeness(stage, other, kRoutinesName) +
                              (stage.calls.size() == other.calls.size() ? 0.6 * names : 0) +
                              (ParentOf(other.path) == ParentOf(path) ? 0.05 : 0);
      if (likeness > most) std::tie(best, most) = std::pair(&other, likeness);
    }
    taken_.insert(partners_[i] = best);
    moved_[stage.path + "/"] = (best == nullptr ? path : best->path) + "/";
  }

  void HandNamesToSections(const Stage& routine, const Stage& partner) {
    const std::vector<VariableMatch> matches = MatchVariables(routine, partner);
    for (Stage& section : reference_) {
      if (!IsSection(section) || ParentOf(section.path) != routine.path + "/") continue;
      for (const VariableMatch& match : matches) {
        if (section.variables.contains(match.run->key)) continue;
        auto entry = section.variables.extract(match.reference->key);
        if (!entry) continue;
        entry.key() = entry.mapped().key = match.run->key;
        section.variables.insert(std::move(entry));
      }
    }
  }

  // Sections keep their order, so the best pairs are found as in an edit distance.
  void PairSections(const std::string& reference_parent, const std::string& run_parent) {
    const auto inside = [](const std::vector<Stage>& stages, const std::string& parent) {
      std::vector<size_t> sections;
      for (size_t i = 0; i < stages.size(); ++i) {
        if (IsSection(stages[i]) && ParentOf(stages[i].path) == parent) sections.push_back(i);
      }
      return sections;
    };
    const std::vector<size_t> first = inside(reference_, reference_parent);
    const std::vector<size_t> second = inside(run_, run_parent);
    std::vector best(first.size() + 1, std::vector<double>(second.size() + 1));
    for (size_t i = 1; i <= first.size(); ++i) {
      for (size_t j = 1; j <= second.size(); ++j) {
        const auto& [a, b] = std::tie(reference_[first[i - 1]], run_[second[j - 1]]);
        const double likeness = StageLikeness(a, b, kSectionsName);
        best[i][j] = std::max(
            {best[i - 1][j], best[i][j - 1],
             likeness > kLeastShared && !Contradict(a, b) ? best[i - 1][j - 1] + likeness : 0});
      }
    }
    // Those that a bug has spoilt pair in order, where both have equally many between two pairs.
    size_t next_first = first.size();
    size_t next_second = second.size();
    const auto pair_between = [&](size_t i, size_t j) {
      for (const bool are_even = next_first - i == next_second - j; are_even && i < next_first;
           ++i, ++j) {
        if (StageLikeness(reference_[first[i]], run_[second[j]], kSectionsName) > kLeastShared)
          partners_[first[i]] = &run_[second[j]];
      }
    };
    for (size_t i = first.size(), j = second.size(); i > 0 && j > 0;) {
      if (best[i][j] == best[i - 1][j]) {
        --i;
      } else if (best[i][j] == best[i][j - 1]) {
        --j;
      } else {
        pair_between(i, j);
        partners_[first[next_first = --i]] = &run_[second[next_second = --j]];
      }
    }
    pair_between(0, 0);
  }

  static std::string Pattern(const std::string& name) { return TomlString(Escaped(name, "*?{")); }

  void WriteStage(size_t i) {
    const Stage& stage = reference_[i];
    const Stage* namesake = RunStageAt(MovedPath(stage));
    if (partners_[i] == namesake) return;
    result_.mapping += "\n[[stage]]\nreference = " + Pattern(stage.path) + "\n";
    // Only a section can begin on the line of one that is not its partner.
    if (partners_[i] == nullptr) {
      result_.mapping += "ignore = true\n";
      return;
    }
    result_.mapping += "run = " + Pattern(partners_[i]->path) + "\n";
    result_.pairs.push_back(std::string(LastPart(stage.path, '/')) + " = " +
                            std::string(LastPart(partners_[i]->path, '/')));
  }

  void WriteFields(const Stage& reference, const Stage& run) {
    for (const auto& [first, second, names, values] : MatchVariables(reference, run)) {
      if (Lowercase(first->name) == Lowercase(second->name)) continue;
      result_.mapping += "\n[[field]]\nstage = " + Pattern("/" + run.path) +
                         "\nreference = " + Pattern(first->name) +
                         "\nrun = " + TomlString(second->name) + "\n";
      const std::string pair = first->name + " = " + second->name;
      if (std::ranges::count(result_.pairs, pair) == 0) result_.pairs.push_back(pair);
    }
  }

  std::vector<Stage> reference_;
  std::vector<Stage> run_;
  std::vector<const Stage*> partners_;
  std::map<std::string, const Stage*> by_path_;
  std::map<std::string, std::string> moved_;
  std::set<const Stage*> taken_;
  ValuePairing result_;
};

}  // namespace

Mapping ValuePairing::AsMapping(const std::string& path, const std::string& whereabouts) const {
  if (mapping.empty()) return {};
  Mapping parsed = ParseMapping(mapping, path);
  parsed.paired = pairs;
  parsed.paired.insert(parsed.paired.begin(), whereabouts);
  return parsed;
}

bool HaveOtherNames(const Trace& reference, const Trace& run) {
  if (!IsWrapped(reference) || !IsWrapped(run)) return false;
  const auto names = [](const Trace& trace) {
    std::set<std::string> all;
    for (const Stage& stage : StagesOf(trace, false)) {
      all.insert(Lowercase(stage.path));
      for (const auto& [name, variable] : stage.variables)
        all.insert(Lowercase(stage.path) + "\n" + name);
    }
    return all;
  };
  const std::set<std::string> first = names(reference);
  const std::set<std::string> second = names(run);
  return !std::ranges::includes(first, second) && !std::ranges::includes(second, first);
}

ValuePairing PairByValues(const Trace& reference, const Trace& run) {
  ValuePairing pairing = ValuePairer(reference, run).Run();
  if (!pairing.mapping.empty())
    pairing.mapping.insert(
        0, "# Paired by values and names. Check it, then save it as stagescope.toml.\n");
  return pairing;
}

}  // namespace stagescope
