// Whether two arrays with a finding were rightly paired.
#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/parallel.hpp"
#include "models/comparison.hpp"

namespace stagescope::models {
namespace {

constexpr size_t kMostKindsTested = 8;
// The arrays after a replaced one in which its effect is sought.
constexpr size_t kWitnesses = 4;
// Other roundings of the same values leave a mean error within this factor.
constexpr double kMoreThanChance = 1 + kRival;

// Layers that differ only in their numbers share their code, and so their faults.
std::string KindOf(std::string name) {
  std::erase_if(name, [](unsigned char letter) { return std::isdigit(letter) != 0; });
  return name;
}

}  // namespace

void ModelComparison::MeasureUnisolated(const Pass& port) {
  const std::vector<Tap>& taps = port.taps();
  constexpr double kAsFirst = -1;
  std::vector<double> errors(taps.size(), NAN);
  ParallelFor(taps.size(), [&](size_t id) {
    const auto link = linker_.links().find(taps[id].key);
    if (link == linker_.links().end() || !link->second.fit) return;
    const Tap& partner = reference_.taps()[link->second.reference];
    const auto source = linker_.links().find(taps[taps[id].first].key);
    if (taps[id].first != id && source != linker_.links().end() &&
        reference_.taps()[source->second.reference].first == partner.first) {
      errors[id] = kAsFirst;
      return;
    }
    const bool is_equal = partner.summary.hash == taps[id].summary.hash;
    errors[id] = is_equal ? 0 : ErrorOf(taps[id], partner, *link->second.fit);
  });
  for (size_t id = 0; id < taps.size(); ++id) {
    const double error = errors[errors[id] == kAsFirst ? taps[id].first : id];
    if (!std::isnan(error)) unisolated_[taps[id].key] = error;
  }
}

// An array that is right without isolation and wrong with it was made from some that the port holds
// in another form, such as with its channels in another order.
bool ModelComparison::DropLinksThatSpoil() {
  const IsolatedPass& with = trial_->port();
  const std::vector<Tap>& taps = with.pass().taps();
  const auto unisolated = [&](uint32_t id) {
    const auto found = unisolated_.find(taps[id].key);
    return found == unisolated_.end() ? NAN : found->second;
  };
  bool has_dropped = false;
  for (const uint32_t victim : trial_->FaultyTaps()) {
    const std::optional<Link>& link = with.uses()[victim].link;
    if (!link->fit) continue;
    const double error = ErrorOf(taps[victim], reference_.taps()[link->reference], *link->fit);
    if (!(error > kFewRoundings * unisolated(victim))) continue;
    for (uint32_t id = victim, alike = 0; id-- > 0 && alike < kWitnesses;) {
      if (!with.uses()[id].is_replaced || taps[id].role == Role::kResult) continue;
      const bool differs = !(unisolated(id) <= kRival * error);
      alike = differs ? 0 : alike + 1;
      if (differs && linker_.links().contains(taps[id].key)) {
        Drop(id);
        has_dropped = true;
      }
    }
  }
  return has_dropped;
}

void ModelComparison::Drop(uint32_t id) {
  const Pass& port = trial_->port().pass();
  if (trial_->port().uses()[id].link->is_named) without_effect_.push_back(port.NameOf(id));
  linker_.Refuse(trial_->port().KeysOf(id));
}

// Two arrays that differ may never have meant the same. If they do, what follows is better with the
// reference's; and a name is believed unless it is worse.
bool ModelComparison::IsWorthItsLink(uint32_t id, const Pass& without, const Links& others) const {
  const IsolatedPass& with = trial_->port();
  const std::vector<Tap>& taps = with.pass().taps();
  const std::vector<uint32_t> faulty = trial_->FaultyTaps();
  std::optional<bool> helps;
  bool harms = false;
  for (uint32_t next = id + 1, seen = 0; next < taps.size() && seen < kWitnesses; ++next) {
    const std::optional<Link>& link = with.uses()[next].link;
    const Tap* other = without.Find(taps[next].key);
    if (!link || !link->fit || other == nullptr || !others.contains(other->key) ||
        other->summary.hash == taps[next].summary.hash) {
      continue;
    }
    ++seen;
    const Tap& partner = reference_.taps()[link->reference];
    const double before = ErrorOf(taps[next], partner, *link->fit);
    const double after =
        other->field.shape == link->fit->shape ? ErrorOf(*other, partner, *link->fit) : HUGE_VAL;
    const bool is_faulty = std::ranges::count(faulty, next) > 0;
    const bool needs_proof = is_faulty && !with.uses()[id].link->is_named;
    if (!helps) helps = after > (needs_proof ? kFewRoundings : kMoreThanChance) * before;
    harms = harms || (is_faulty && before > kSubtraction * after);
  }
  const bool is_believed = with.uses()[id].link->is_named && taps[id].role == Role::kOutput;
  return !harms && (helps.value_or(false) || is_believed);
}

bool ModelComparison::DropLinksThatDoNotHelp() {
  const IsolatedPass& with = trial_->port();
  const std::vector<Tap>& taps = with.pass().taps();
  std::vector<std::pair<std::string, std::vector<uint32_t>>> kinds;
  for (const uint32_t id : trial_->FaultyTaps()) {
    if (taps[id].role == Role::kResult || !with.uses()[id].is_replaced) continue;
    const std::string kind = KindOf(with.pass().NameOf(id));
    auto known = std::ranges::find(kinds, kind, [](const auto& entry) { return entry.first; });
    if (known == kinds.end()) known = kinds.insert(known, {kind, {}});
    known->second.push_back(id);
  }
  std::erase_if(kinds, [&](const auto& kind) {
    return std::ranges::all_of(kind.second,
                               [&](uint32_t id) { return tested_.contains(taps[id].key); });
  });
  kinds.resize(std::min(kinds.size(), kMostKindsTested));
  for (const auto& [kind, members] : kinds) {
    Linker fewer = linker_;
    for (const uint32_t id : members) fewer.Refuse(with.KeysOf(id));
    const IsolatedPass without(models_[1], reference_, fewer.links(), pool_, Pass::kEveryLayer);
    bool has_dropped = false;
    for (const uint32_t id : members) {
      if (IsWorthItsLink(id, without.pass(), fewer.links())) {
        tested_.insert(taps[id].key);
        continue;
      }
      Drop(id);
      has_dropped = true;
    }
    // What came after it may only have been its victim.
    if (has_dropped) return true;
  }
  return false;
}

}  // namespace stagescope::models
