#include "models/links.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "verdict/constants.hpp"

namespace stagescope::models {
namespace {

// Farther than this, two arrays may be unrelated.
constexpr double kAlike = 0.5;
// How many taps before a fault may hold its cause.
constexpr uint32_t kLookBack = 8;

std::vector<std::string> LabelsOf(const Pass& pass, bool drops_outermost) {
  std::set<std::string_view> known;
  for (const Layer& layer : pass.layers()) known.insert(layer.label);
  std::vector<std::string> labels;
  for (const Layer& layer : pass.layers()) {
    std::string label = layer.label + ".";
    const size_t start = label.starts_with("backward.") ? label.find('.') + 1 : 0;
    const size_t length = label.find('.', start) - start;
    if (drops_outermost && known.contains(label.substr(start, length)))
      label.erase(start, length + 1);
    std::ranges::replace(label, '_', '.');
    labels.push_back(label == "." ? "" : Lowercase(label));
  }
  return labels;
}

// The other results are what a step of training leaves.
bool IsReturned(const Tap& tap) {
  return tap.role == Role::kResult && tap.field.name.starts_with("output");
}

bool MayBeOneResult(const Tap& first, const Tap& second) {
  return IsReturned(first) || IsReturned(second) ||
         first.field.name.ends_with(".grad") == second.field.name.ends_with(".grad");
}

bool IsOutput(const Tap& tap) { return tap.role == Role::kOutput || tap.role == Role::kResult; }

}  // namespace

std::array<std::vector<std::string>, 2> CommonLabels(const Pass& reference, const Pass& port) {
  std::array<std::vector<std::string>, 2> best;
  size_t most = 0;
  for (const unsigned choice : {0U, 1U, 2U, 3U}) {
    std::array labels = {LabelsOf(reference, (choice & 1U) != 0), LabelsOf(port, choice >= 2)};
    const std::set<std::string> known(labels[0].begin(), labels[0].end());
    std::set<std::string> shared = {""};
    for (const std::string& label : labels[1]) {
      if (known.contains(label)) shared.insert(label);
    }
    if (shared.size() > most) std::tie(best, most) = std::pair(std::move(labels), shared.size());
  }
  return best;
}

class Linker::Round {
 public:
  Round(Linker& linker, const Pass& port)
      : linker_(linker),
        passes_{&linker.reference_, &port},
        ours_(port.taps()),
        theirs_(linker.reference_.taps()) {
    const auto labels = CommonLabels(*passes_[0], port);
    for (const size_t side : {0U, 1U}) {
      std::unordered_map<std::string, uint64_t> counts;
      for (size_t layer = 0; layer < labels[side].size(); ++layer) {
        // A function, and the whole models that it calls, have no name to go by.
        const std::string& label = labels[side][layer];
        const bool is_root = passes_[side]->layers()[layer].parent == kNone;
        calls_[side].emplace_back(label, is_root ? kNone : counts[label]++);
      }
      taken_[side].resize(passes_[side]->taps().size());
    }
    for (uint32_t id = 0; id < theirs_.size(); ++id) {
      if (!IsKept(0, theirs_[id])) continue;
      by_call_[calls_[0][theirs_[id].layer]].push_back(id);
      if (theirs_[id].first == id) by_cells_[theirs_[id].field.cells()].push_back(id);
    }
    for (const Tap& tap : ours_) {
      if (const auto link = linker_.links_.find(tap.key); link != linker_.links_.end()) {
        if (tap.role != Role::kResult) MarkTaken(tap, link->second.reference);
      }
    }
  }

  // The largest distance between the results.
  double PairResults() {
    std::array<std::vector<uint32_t>, 2> left;
    for (const size_t side : {0U, 1U}) {
      for (uint32_t id = 0; id < passes_[side]->taps().size(); ++id) {
        if (passes_[side]->taps()[id].role == Role::kResult) left[side].push_back(id);
      }
    }
    std::vector<Candidate> candidates;
    for (const uint32_t own : left[1]) {
      for (const uint32_t other : left[0]) {
        if (!MayBeOneResult(ours_[own], theirs_[other])) continue;
        Candidate candidate = Measure(own, other);
        candidate.link.is_named = ours_[own].field.name == theirs_[other].field.name;
        // Two tuples of one length are in one order, so a swap is a fault.
        if (candidate.link.is_named && (candidate.link.fit || left[0].size() == left[1].size()))
          candidate.cost = -1;
        if (std::isfinite(candidate.cost)) candidates.push_back(std::move(candidate));
      }
    }
    std::ranges::stable_sort(candidates, {}, &Candidate::cost);
    double farthest = -1;
    for (const Candidate& candidate : candidates) {
      if (std::ranges::count(left[1], candidate.tap) == 0 ||
          std::erase(left[0], candidate.link.reference) == 0) {
        continue;
      }
      std::erase(left[1], candidate.tap);
      linker_.links_[ours_[candidate.tap].key] = candidate.link;
      if (IsFloating(ours_[candidate.tap].field.type))
        farthest = std::max(farthest, candidate.distance);
    }
    if (left[0].size() == 1 && left[1].size() == 1)
      linker_.links_[ours_[left[1].front()].key] = {left[0].front()};
    return farthest < 0 ? 1 : farthest;
  }

  // Where the port calls a layer several times for one call of the reference.
  void PairPieces() {
    std::map<std::tuple<std::string, Role, std::string>, std::array<std::vector<uint32_t>, 2>>
        named;
    for (const size_t side : {0U, 1U}) {
      for (uint32_t id = 0; id < passes_[side]->taps().size(); ++id) {
        const Tap& tap = passes_[side]->taps()[id];
        if (tap.layer > 0 && tap.role != Role::kState && IsKept(side, tap))
          named[{calls_[side][tap.layer].first, tap.role, tap.field.name}][side].push_back(id);
      }
    }
    for (const auto& [name, sides] : named) {
      const auto& [whole, pieces] = sides;
      if (whole.size() != 1 || pieces.size() < 2) continue;
      std::vector<Shape> shapes;
      for (const uint32_t id : pieces) shapes.push_back(ours_[id].field.shape);
      const std::vector<Fit> fits = FitsOfPieces(theirs_[whole.front()].field.shape, shapes);
      for (size_t i = 0; i < fits.size(); ++i) Accept(pieces[i], {whole.front(), fits[i], true});
    }
  }

  // Cheapest first. A name lowers the cost, and only far closer values overrule it.
  bool PairTheRest(double farthest) {
    std::vector<Candidate> candidates;
    for (uint32_t own = 0; own < ours_.size(); ++own) {
      if (!IsFree(own)) continue;
      double least = farthest;
      uint32_t namesake = kNone;
      for (Candidate& candidate : InNamesake(own)) {
        if (candidate.link.is_named) {
          least = std::min(least, candidate.cost);
          namesake = theirs_[candidate.link.reference].layer;
        }
        candidates.push_back(std::move(candidate));
      }
      if (least == 0 && farthest > 0) continue;
      for (Candidate& candidate : ByValues(own)) {
        // A layer that stops short returns what its namesake has on the way.
        if (candidate.cost <= least && !IsInside(theirs_[candidate.link.reference].layer, namesake))
          candidates.push_back(std::move(candidate));
      }
    }
    std::ranges::stable_sort(candidates, {}, &Candidate::cost);
    bool has_added = false;
    for (const Candidate& candidate : candidates) {
      const Tap& own = ours_[candidate.tap];
      const Tap& other = theirs_[candidate.link.reference];
      // Where only one side hands its values on unchanged, the other has computed something.
      const bool is_ours_open = !taken_[1][own.first] || own.first != candidate.tap;
      const bool is_theirs_open =
          !taken_[0][other.first] || other.first != candidate.link.reference;
      const bool are_both_open = !taken_[1][own.first] && !taken_[0][other.first];
      const bool is_one_new = !taken_[1][own.first] || !taken_[0][other.first];
      if (!IsFree(candidate.tap) ||
          !(are_both_open || (candidate.is_in_namesake && is_ours_open && is_theirs_open &&
                              (is_one_new || candidate.link.is_named)))) {
        continue;
      }
      Accept(are_both_open && own.role != Role::kState ? FirstFree(candidate.tap) : candidate.tap,
             candidate.link);
      has_added = has_added || are_both_open || is_one_new;
    }
    return has_added;
  }

  // A layer is right if it was only handed another array than its partner, as after a skipped one.
  bool GuessInput(uint32_t faulty) {
    const Tap& partner = theirs_[theirs_[linker_.links_.at(ours_[faulty].key).reference].first];
    const Tap& made = ours_[ours_[faulty].first];
    if (made.role != Role::kOutput || partner.role != Role::kOutput) return false;
    const auto only_input = [](const std::vector<Tap>& taps, uint32_t layer) {
      const auto is_input = [&](const Tap& tap) {
        return tap.layer == layer && tap.role == Role::kInput;
      };
      return std::ranges::count_if(taps, is_input) == 1
                 ? static_cast<uint32_t>(std::ranges::find_if(taps, is_input) - taps.begin())
                 : kNone;
    };
    const uint32_t own = only_input(ours_, made.layer);
    const uint32_t other = only_input(theirs_, partner.layer);
    if (own == kNone || other == kNone || ours_[own].first == own || !ours_[own].is_replaceable ||
        !taken_[1][ours_[own].first] || taken_[0][theirs_[other].first] || !MayPair(own, other)) {
      return false;
    }
    const std::vector<Fit> fits = FitsBetween(theirs_[other].field.shape, ours_[own].field.shape);
    if (!fits.empty()) Accept(own, {other, fits.front()});
    return !fits.empty();
  }

  bool GuessBefore(uint32_t faulty) {
    const uint32_t partner = theirs_[linker_.links_.at(ours_[faulty].key).reference].first;
    const auto open_before = [&](size_t side, uint32_t end) {
      std::vector<uint32_t> open;
      for (uint32_t id = end, paired = 0; id-- > 0 && paired < 2 && open.size() < kLookBack;) {
        const Tap& tap = passes_[side]->taps()[id];
        if (tap.first != id || tap.role == Role::kState) continue;
        paired += taken_[side][id];
        if (!taken_[side][id] && tap.is_replaceable && IsKept(side, tap)) open.push_back(id);
      }
      return open;
    };
    Candidate best;
    for (const uint32_t own : open_before(1, ours_[faulty].first)) {
      for (const uint32_t other : open_before(0, partner)) {
        if (!IsFree(own) || !MayPair(own, other)) continue;
        Candidate candidate = Measure(own, other);
        if (!candidate.link.fit) continue;
        // A fault may leave no cell as it was, and mostly leaves their distribution.
        std::array samples = {SampleOf(ours_[own].values), SampleOf(theirs_[other].values)};
        for (Sample& sample : samples) std::ranges::sort(sample);
        candidate.cost += kSubtraction * Distance(samples[0], samples[1]);
        if (candidate.cost < best.cost) best = std::move(candidate);
      }
    }
    if (best.link.fit) Accept(best.tap, best.link);
    return best.link.fit.has_value();
  }

  // A later tap with the same values needs its link where the first runs untouched.
  void HandOn() {
    std::unordered_map<uint32_t, Link> latest;
    for (const Tap& tap : ours_) {
      const auto own = linker_.links_.find(tap.key);
      if (own != linker_.links_.end()) {
        latest[tap.first] = own->second;
      } else if (tap.role != Role::kResult && latest.contains(tap.first) && IsKept(1, tap) &&
                 !linker_.refused_.contains(
                     {tap.key, theirs_[latest[tap.first].reference].first})) {
        linker_.links_[tap.key] = latest[tap.first];
      }
    }
  }

 private:
  struct Candidate {
    uint32_t tap = kNone;
    Link link;
    double distance = 1;
    double cost = HUGE_VAL;
    bool is_in_namesake = false;
  };
  using CallName = std::pair<std::string, uint64_t>;

  [[nodiscard]] bool IsKept(size_t side, const Tap& tap) const {
    return tap.role != Role::kResult && tap.field.cells() > 0 &&
           (tap.layer == 0 || linker_.filter_.KeepsStage(passes_[side]->layers()[tap.layer].path) ||
            side == 0);
  }
  [[nodiscard]] bool IsInside(uint32_t layer, uint32_t outer) const {
    while (layer != outer && layer != kNone) layer = passes_[0]->layers()[layer].parent;
    return layer != kNone;
  }
  [[nodiscard]] bool IsFree(uint32_t own) const {
    return IsKept(1, ours_[own]) && !linker_.links_.contains(ours_[own].key);
  }
  [[nodiscard]] uint32_t FirstFree(uint32_t own) const {
    return IsFree(ours_[own].first) ? ours_[own].first : own;
  }
  [[nodiscard]] bool MayPair(uint32_t own, uint32_t other) const {
    const Tap& a = ours_[own];
    const Tap& b = theirs_[other];
    return (a.role == Role::kState) == (b.role == Role::kState) &&
           IsFloating(a.field.type) == IsFloating(b.field.type) &&
           IsComplex(a.field.type) == IsComplex(b.field.type) &&
           (a.field.type == ElementType::kBool) == (b.field.type == ElementType::kBool) &&
           !linker_.refused_.contains({a.key, b.first});
  }

  std::vector<Candidate> InNamesake(uint32_t own) {
    std::vector<Candidate> candidates;
    const Tap& tap = ours_[own];
    const std::vector<uint32_t>& others = by_call_[calls_[1][tap.layer]];
    const auto has_its_name = [&](uint32_t other) {
      return theirs_[other].role == tap.role && theirs_[other].field.name == tap.field.name;
    };
    const bool has_namesake = std::ranges::any_of(others, has_its_name);
    for (const uint32_t other : others) {
      if (!MayPair(own, other) || IsOutput(tap) != IsOutput(theirs_[other]) ||
          (has_namesake && !has_its_name(other))) {
        continue;
      }
      Candidate candidate = Measure(own, other);
      candidate.is_in_namesake = true;
      candidate.link.is_named = has_namesake;
      candidate.cost = has_namesake ? std::min(candidate.distance, kRival) / kSubtraction
                                    : std::min(candidate.distance, kAlike) / 2;
      if (candidate.link.fit) candidates.push_back(std::move(candidate));
    }
    return candidates;
  }

  std::vector<Candidate> ByValues(uint32_t own) {
    std::vector<Candidate> candidates;
    const Tap& tap = ours_[own];
    if (tap.first != own || taken_[1][own] || tap.summary.min_bits == tap.summary.max_bits)
      return {};
    for (const uint32_t other : by_cells_[tap.field.cells()]) {
      if (!taken_[0][other] && MayPair(own, other)) candidates.push_back(Measure(own, other));
    }
    return candidates;
  }

  Candidate Measure(uint32_t own, uint32_t other) {
    const Tap& a = ours_[own];
    const Tap& b = theirs_[other];
    Candidate best{own, {other}};
    const auto [fits, is_new] = fits_.try_emplace({b.field.shape, a.field.shape});
    if (is_new) fits->second = FitsBetween(b.field.shape, a.field.shape);
    // What is returned must have the same layout, and so must namesakes of one shape.
    const bool is_strict = (IsReturned(a) && IsReturned(b)) ||
                           (a.field.name == b.field.name && a.field.shape == b.field.shape &&
                            calls_[1][a.layer] == calls_[0][b.layer]);
    for (const Fit& fit : fits->second) {
      if (is_strict && !fit.KeepsAxesOf(b.field.shape)) continue;
      Sample& ours = samples_[{1, a.first, {}}];
      Sample& theirs = samples_[{0, b.first, fit.axes}];
      if (ours.empty()) ours = SampleOf(a.values);
      if (theirs.empty()) theirs = SampleOf(fit.Of(b.values));
      const double distance = Distance(ours, theirs);
      // The likeliest layout is taken at its word, unless the values leave no doubt.
      if (best.link.fit && distance * 2 >= best.distance) continue;
      best.link.fit = fit;
      best.cost = best.distance = distance;
    }
    return best;
  }

  void MarkTaken(const Tap& own, uint32_t other) {
    taken_[0][theirs_[other].first] = true;
    taken_[1][own.first] = true;
  }

  void Accept(uint32_t own, const Link& link) {
    linker_.links_[ours_[own].key] = link;
    MarkTaken(ours_[own], link.reference);
  }

  Linker& linker_;
  std::array<const Pass*, 2> passes_;  // The reference's and the port's, as in the other arrays.
  const std::vector<Tap>& ours_;
  const std::vector<Tap>& theirs_;
  std::array<std::vector<CallName>, 2> calls_;  // By layer.
  std::array<std::vector<bool>, 2> taken_;      // By first tap.
  std::map<CallName, std::vector<uint32_t>> by_call_;
  std::map<uint64_t, std::vector<uint32_t>> by_cells_;
  std::map<std::pair<Shape, Shape>, std::vector<Fit>> fits_;
  std::map<std::tuple<size_t, uint32_t, std::vector<size_t>>, Sample> samples_;
};

void Linker::Start(const Pass& port) {
  Round round(*this, port);
  const double farthest = round.PairResults();
  round.PairPieces();
  round.PairTheRest(std::min(kAlike, (kFewRoundings * farthest) + UsualLimit(0x1p-23)));
  round.HandOn();
}

bool Linker::Extend(const Pass& port, const std::vector<uint32_t>& faulty) {
  double epsilon = 0x1p-23;
  for (const Pass* pass : {&reference_, &port}) {
    for (const Tap& tap : pass->taps()) epsilon = std::max(epsilon, tap.field.precision().epsilon);
  }
  Round round(*this, port);
  bool has_added = round.PairTheRest(std::min(UsualLimit(epsilon), kRival / 2));
  for (const uint32_t tap : faulty) {
    if (links_.contains(port.taps()[tap].key))
      has_added = round.GuessInput(tap) || round.GuessBefore(tap) || has_added;
  }
  round.HandOn();
  return has_added;
}

void Linker::Refuse(const std::vector<std::string>& keys) {
  for (const std::string& key : keys) {
    if (const auto link = links_.extract(key))
      refused_.emplace(key, reference_.taps()[link.mapped().reference].first);
  }
}

}  // namespace stagescope::models
