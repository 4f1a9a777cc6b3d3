#include "match/value_pairing.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/text.hpp"
#include "match/conformed_run.hpp"
#include "match/likeness.hpp"

namespace stagescope::likeness {
namespace {

class ValuePairer {
 public:
  // With `as_stored`, `reference` has its axes turned, and that is the same without.
  ValuePairer(const std::array<const Trace*, 2>& traces, std::vector<Stage> reference,
              std::vector<Stage> run, const std::vector<Stage>* as_stored = nullptr, Turn turn = {})
      : traces_(traces),
        reference_(std::move(reference)),
        run_(std::move(run)),
        as_stored_(as_stored),
        turn_(std::move(turn)),
        partners_(reference_.size()) {}

  // After Run: whether a rule does more than rename.
  [[nodiscard]] bool has_layouts() const { return has_layouts_; }
  // After Run: how well the values of the arrays that were paired agree, summed.
  [[nodiscard]] double agreement() const { return agreement_; }

  // After Run: whether some output with three axes has no partner of like values.
  [[nodiscard]] bool has_unlike_cubes() const {
    for (size_t i = 0; i < reference_.size(); ++i) {
      for (const auto& [name, variable] : reference_[i].variables) {
        if (variable.axes == 3 && variable.is_output() && variable.is_real &&
            !variable.is_private && !alike_.contains(&variable))
          return true;
      }
    }
    return false;
  }

  ValuePairing Run() {
    for (const Stage& stage : run_) by_path_[Lowercase(stage.path)] = &stage;
    for (const Stage& stage : reference_) {
      if (!IsSection(stage) && by_path_.contains(Lowercase(stage.path)))
        taken_.insert(by_path_[Lowercase(stage.path)]);
    }
    MarkNamesOf(reference_, run_);
    MarkNamesOf(run_, reference_);
    for (const bool is_left_over : {false, true}) {
      for (size_t i = 0; i < reference_.size(); ++i) {
        if (!IsSection(reference_[i]) && partners_[i] == nullptr) PairRoutine(i, is_left_over);
      }
    }
    PairSections("", "");
    for (size_t i = 0; i < reference_.size(); ++i) {
      if (partners_[i] == nullptr || IsSection(reference_[i])) continue;
      HandNamesToSections(reference_[i], *partners_[i]);
      PairSections(reference_[i].path + "/", partners_[i]->path + "/");
    }
    for (size_t i = 0; i < reference_.size(); ++i) WriteStage(i);
    for (size_t i = 0; i < reference_.size(); ++i) {
      if (partners_[i] != nullptr) LearnFrom(i, *partners_[i]);
    }
    for (size_t i = 0; i < reference_.size(); ++i) {
      if (partners_[i] != nullptr) WriteFields(i, *partners_[i]);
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

  static void MarkNamesOf(const std::vector<Stage>& program, std::vector<Stage>& other) {
    std::set<std::string> names;
    for (const Stage& stage : program) {
      for (const auto& [name, variable] : stage.variables) names.insert(name);
    }
    for (Stage& stage : other) {
      for (auto& [name, variable] : stage.variables) variable.is_in_both = names.contains(name);
    }
  }

  // A routine that does the work of several has outputs much like those of each, and the last
  // one's.
  [[nodiscard]] bool FitsAnotherBetter(const Stage& own, size_t i) const {
    constexpr double kClearly = 0.05;
    const auto is_around = [](const Stage& outer, const Stage& inner) {
      return inner.path.starts_with(outer.path + "/");
    };
    const double likeness = StageLikeness(reference_[i], own, kRoutinesName);
    for (size_t other = 0; other < reference_.size(); ++other) {
      const Stage& rival = reference_[other];
      const Stage* partner =
          partners_[other] != nullptr ? partners_[other] : RunStageAt(MovedPath(rival));
      const bool is_free =
          partner == nullptr || is_around(*partner, own) || is_around(own, *partner);
      if (other != i && is_free && !IsSection(rival) && !IsOwnCode(rival) &&
          !is_around(rival, reference_[i]) && !is_around(reference_[i], rival) &&
          StageLikeness(rival, own, kRoutinesName) > std::max(likeness + kClearly, kLeastLikeness))
        return true;
    }
    return false;
  }

  // Among the routines that their callers call equally often: whether those are as many in both
  // programs, and these two follow a pair.
  [[nodiscard]] bool HaveOnePlace(const Stage& theirs, const Stage& own) const {
    const auto row_of = [](const std::vector<Stage>& stages, const Stage& one) {
      std::vector<const Stage*> row;
      for (const Stage& stage : stages) {
        if (ParentOf(stage.path) == ParentOf(one.path) && stage.calls.size() == one.calls.size() &&
            !IsSection(stage) && !IsOwnCode(stage))
          row.push_back(&stage);
      }
      return row;
    };
    const std::vector<const Stage*> first = row_of(reference_, theirs);
    const std::vector<const Stage*> second = row_of(run_, own);
    const auto at = static_cast<size_t>(std::ranges::find(first, &theirs) - first.begin());
    return first.size() == second.size() && second[at] == &own &&
           (at == 0 ||
            partners_[static_cast<size_t>(first[at - 1] - reference_.data())] == second[at - 1]);
  }

  // One that is left over may have a bug, so in its place it is enough that its inputs agree.
  void PairRoutine(size_t i, bool is_left_over) {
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
                              (ParentOf(other.path) == ParentOf(path) ? 0.05 : 0) +
                              (is_left_over && ParentOf(other.path) == ParentOf(path) &&
                                       HaveOnePlace(stage, other) && StartAlike(stage, other)
                                   ? kLeastLikeness
                                   : 0);
      // One step of a model changes little, so a part of it is much like the whole.
      if (likeness <= most ||
          (names == 0 && !HaveOnePlace(stage, other) && !EndAlike(stage, other)))
        continue;
      if (!FitsAnotherBetter(other, i)) std::tie(best, most) = std::pair(&other, likeness);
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

  // A program may keep the order of memory in some arrays, and the indices in others.
  [[nodiscard]] bool IsTurned(size_t stage, const VariableMatch& match) const {
    if (as_stored_ == nullptr || match.reference->axes < 2 ||
        (!turn_.axes.empty() && match.reference->axes != turn_.axes.size()))
      return false;
    const Variable& stored = (*as_stored_)[stage].variables.at(Lowercase(match.reference->name));
    return MatchOf(*match.reference, *match.run).values >= MatchOf(stored, *match.run).values;
  }

  [[nodiscard]] std::optional<Padding> PaddingOf(size_t stage, const VariableMatch& match) const {
    if (!match.is_padded || (!turn_.axes.empty() && IsTurned(stage, match))) return std::nullopt;
    const size_t side = match.reference->is_output() ? 1 : 0;
    return FindPadding(ReadExpected(*traces_[0], match.reference->first_capture[side]),
                       ReadExpected(*traces_[1], match.run->first_capture[side]),
                       IsTurned(stage, match));
  }

  void LearnFrom(size_t stage, const Stage& run) {
    for (const VariableMatch& match : MatchVariables(reference_[stage], run)) {
      const auto padding = match.reference->samples[0] ? PaddingOf(stage, match) : std::nullopt;
      if (padding) read_within_.insert(padding->within);
      if (match.reference->samples[0]) read_.insert(match.run->key);
      if (match.values <= kLeastLikeness) continue;
      known_as_[0][match.reference->key].insert(match.run->key);
      known_as_[1][match.run->key].insert(match.reference->key);
    }
  }

  // Rows that the array's readers do not bear out are a bug in its writer's index.
  [[nodiscard]] bool IsBorneOut(const Padding& padding, const Variable& own) const {
    return read_within_.contains(padding.within) ||
           (padding.is_declared && !read_.contains(own.key));
  }

  // Not if they are declared with other numbers of cells, as where one is a part of the other.
  [[nodiscard]] bool CanMeet(const VariableMatch& match) const {
    const size_t side = match.reference->is_output() ? 1 : 0;
    const CaptureId theirs = match.reference->first_capture[side];
    const CaptureId own = match.run->first_capture[side];
    return theirs == kNone || own == kNone ||
           FitOf(traces_[0]->FieldOf(theirs), traces_[1]->FieldOf(own)) != Fit::kNot;
  }

  // Whether two outputs that pair only as the last ones left are known elsewhere to be others.
  [[nodiscard]] bool AreOthers(const VariableMatch& match) const {
    const auto has_other = [&](size_t side, const Variable* own, const Variable* other) {
      const auto known = known_as_[side].find(own->key);
      return known != known_as_[side].end() && !known->second.contains(other->key);
    };
    return match.likeness() < kLeastLikeness &&
           (has_other(0, match.reference, match.run) || has_other(1, match.run, match.reference));
  }

  void WriteFields(size_t stage, const Stage& run) {
    for (const VariableMatch& match : MatchVariables(reference_[stage], run)) {
      const auto& [first, second, names, values, is_padded] = match;
      if (AreOthers(match) || (names < 1 && !is_padded && !CanMeet(match))) continue;
      if (values > 1 - kLeastShared) alike_.insert(first);
      agreement_ += first->axes > 1 ? values : 0;
      std::string layout;
      std::string pair = first->name + " = " + second->name;
      if (IsTurned(stage, match)) {
        std::vector<size_t> axes(first->axes);
        std::iota(axes.rbegin(), axes.rend(), size_t{0});
        layout = "permute = " + TomlList(turn_.axes.empty() ? axes : turn_.axes) + "\n";
        pair = turn_.axes.empty() ? first->name + "(i,j) = " + second->name + "[i][j]"
                                  : pair + " with its axes in another order";
      }
      if (const auto padding = PaddingOf(stage, match); padding && IsBorneOut(*padding, *second)) {
        layout += "within = " + TomlList(padding->within) +
                  "\noffset = " + std::to_string(padding->offset) + "\n";
        pair += " in rows of another length";
      }
      has_layouts_ = has_layouts_ || !layout.empty();
      if (layout.empty() && Lowercase(first->name) == Lowercase(second->name)) continue;
      result_.mapping += "\n[[field]]\nstage = " + Pattern("/" + run.path) +
                         "\nreference = " + Pattern(first->name) +
                         "\nrun = " + TomlString(second->name) + "\n" + layout;
      if (std::ranges::count(result_.pairs, pair) == 0) result_.pairs.push_back(pair);
    }
  }

  std::array<const Trace*, 2> traces_;
  std::vector<Stage> reference_;
  std::vector<Stage> run_;
  const std::vector<Stage>* as_stored_;
  Turn turn_;
  std::set<const Variable*> alike_;
  double agreement_ = 0;
  bool has_layouts_ = false;
  std::set<Shape> read_within_;
  std::set<std::string> read_;  // The run's variables that are inputs of a paired stage.
  std::array<std::map<std::string, std::set<std::string>>, 2> known_as_;  // The reference's first.
  std::vector<const Stage*> partners_;
  std::map<std::string, const Stage*> by_path_;
  std::map<std::string, std::string> moved_;
  std::set<const Stage*> taken_;
  ValuePairing result_;
};

}  // namespace
}  // namespace stagescope::likeness

namespace stagescope {
namespace {

bool HaveOtherNames(const Trace& reference, const Trace& run) {
  const auto names = [](const Trace& trace) {
    std::set<std::string> all;
    for (const likeness::Stage& stage : likeness::StagesOf(trace, false)) {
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

bool MayHaveOtherOrder(const Trace& reference, const Trace& run) {
  return std::ranges::none_of(run.fields(), &FieldInfo::from_fortran) &&
         std::ranges::any_of(reference.fields(), [](const FieldInfo& field) {
           return field.from_fortran && field.shape.size() > 1;
         });
}

}  // namespace

Mapping ValuePairing::AsMapping(const std::string& path, const std::string& whereabouts) const {
  if (mapping.empty()) return {};
  Mapping parsed = ParseMapping(mapping, path);
  parsed.paired = pairs;
  parsed.paired.insert(parsed.paired.begin(), whereabouts);
  return parsed;
}

bool MayNeedPairing(const Trace& reference, const Trace& run) {
  return IsWrapped(reference) && IsWrapped(run) &&
         (HaveOtherNames(reference, run) || MayHaveOtherOrder(reference, run));
}

ValuePairing PairByValues(const Trace& reference, const Trace& run) {
  using likeness::StagesOf;
  const std::vector<likeness::Stage> stored = StagesOf(reference, true);
  const std::vector<likeness::Stage> own = StagesOf(run, true);
  likeness::ValuePairer in_memory_order({&reference, &run}, stored, own);
  ValuePairing pairing = in_memory_order.Run();
  if (!HaveOtherNames(reference, run) && !in_memory_order.has_layouts()) pairing = {};
  // The whole program decides, so that one array that is wrongly transposed stays a finding.
  double agreement = in_memory_order.agreement() + likeness::kLeastLikeness;
  bool has_unlike_cubes = in_memory_order.has_unlike_cubes();
  const auto try_turn = [&](const likeness::Turn& turn) {
    likeness::ValuePairer turned({&reference, &run}, StagesOf(reference, true, turn), own, &stored,
                                 turn);
    ValuePairing other = turned.Run();
    if (turned.agreement() <= agreement) return;
    pairing = std::move(other);
    agreement = turned.agreement();
    has_unlike_cubes = turned.has_unlike_cubes();
  };
  if (MayHaveOtherOrder(reference, run)) try_turn({.as_in_c = true});
  // As where the axis of the components has moved from first to last.
  for (std::vector<size_t> axes = {0, 1, 2};
       has_unlike_cubes && std::ranges::next_permutation(axes).found;)
    try_turn({.axes = axes});
  if (!pairing.mapping.empty()) {
    pairing.mapping.insert(
        0, "# Paired by values and names. Check it, then save it as stagescope.toml.\n");
  }
  return pairing;
}

}  // namespace stagescope
