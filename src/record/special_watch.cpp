#include "record/special_watch.hpp"

#include <algorithm>

namespace stagescope {
namespace {

using Scope = Expectations::Scope;

std::string Describe(const FieldInfo& field, const Summary& summary, Family family) {
  const auto [count, first] = CellsOf(summary, family);
  std::string text = std::to_string(count) + (family == kNanFamily ? " NaN" : " Inf");
  if (field.shape.empty()) return text;
  return text + (count == 1 ? ", at " : ", the first at ") +
         IndexText(Unravel(first, field.shape, Order::kRowMajor));
}

}  // namespace

std::optional<SpecialWatch::Sighting> SpecialWatch::Look(const std::string& path,
                                                         const FieldInfo& field,
                                                         const CaptureEvent& event) {
  if (!IsFloating(field.type)) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  std::optional<Sighting> sighting;
  for (const Family family : {kNanFamily, kInfFamily}) {
    if (!settings_.stop_on[family] || wants_stop_) continue;
    if (auto seen = LookAt(path, field, event, family)) sighting = std::move(seen);
    wants_stop_ = sighting && sighting->stops;
  }
  return sighting;
}

void SpecialWatch::End(uint64_t call) {
  const std::scoped_lock lock(mutex_);
  inputs_.erase(call);
}

Scope SpecialWatch::ScopeOf(const std::string& path, const FieldInfo& field, const Summary& summary,
                            Family family) const {
  Scope scope = Scope::kAllCells;
  for (const Special kind : {kNan, kPositiveInf, kNegativeInf}) {
    if (FamilyOf(kind) != family || summary.special[kind].count == 0) continue;
    scope = std::min(scope, settings_.expectations.ScopeOf(path, field, kind));
  }
  const auto [count, first] = CellsOf(summary, family);
  return first == 0 && count == HaloCells(field) ? Scope::kAllCells : scope;
}

std::optional<uint64_t> SpecialWatch::Explained(const FieldInfo& field, const CaptureEvent& event,
                                                Family family) const {
  const uint64_t count = CellsOf(event.summary, family).count;
  std::optional<uint64_t> most;
  const auto consider = [&](const Accepted& earlier, bool by_shape) {
    if (earlier.family != family) return;
    const uint64_t factor = BroadcastFactor(earlier.shape, field.shape);
    if (by_shape && factor > 0) most = std::max(most.value_or(0), earlier.count * factor);
    if (earlier.count == count) most = std::max(most.value_or(0), count);
  };
  const auto inputs = inputs_.find(event.call);
  if (event.side == Side::kOutput && inputs != inputs_.end()) {
    for (const Accepted& input : inputs->second) consider(input, true);
    return most;
  }
  for (const auto& [key, earlier] : latest_) {
    // Under another name, only a whole array with several such cells is recognised.
    if (earlier.name == field.name || (count > 1 && CellCount(earlier.shape) == field.cells())) {
      consider(earlier, earlier.name == field.name);
    }
  }
  return most;
}

std::optional<SpecialWatch::Sighting> SpecialWatch::LookAt(const std::string& path,
                                                           const FieldInfo& field,
                                                           const CaptureEvent& event,
                                                           Family family) {
  const uint64_t count = CellsOf(event.summary, family).count;
  const auto [first, is_first] =
      first_counts_.try_emplace({path, field.name, event.side, family}, count);
  if (count == 0) return std::nullopt;
  const Scope scope = ScopeOf(path, field, event.summary, family);
  const std::optional<uint64_t> explained = Explained(field, event, family);
  std::optional<Sighting> sighting;
  if (scope != Scope::kAllCells && count > explained.value_or(0)) {
    const bool as_at_first = count <= first->second && !(is_first && explained);
    const bool looks_deliberate = is_first && LooksLikePadding(field, event.summary, family);
    const std::string cells = Describe(field, event.summary, family);
    if (!as_at_first || (is_first && scope == Scope::kNone && !looks_deliberate)) {
      const uint64_t before = std::max(explained.value_or(0), is_first ? 0 : first->second);
      return Sighting{true, before == 0 ? "has " + cells
                                        : "has " + std::to_string(count - before) +
                                              " more than before: " + cells};
    }
    if (is_first && scope == Scope::kNone) {
      sighting = {false, "starts with " + cells +
                             ". That looks like padding or a mask, so only "
                             "more of them stop the run; --expect silences this"};
    }
  }
  const Accepted accepted{field.name, field.shape, family, count};
  latest_.insert_or_assign({field.name, family}, accepted);
  if (event.side == Side::kInput) inputs_[event.call].push_back(accepted);
  return sighting;
}

}  // namespace stagescope
