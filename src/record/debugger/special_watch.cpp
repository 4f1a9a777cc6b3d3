#include "record/debugger/special_watch.hpp"

#include <algorithm>
#include <set>

#include "base/meta_roles.hpp"
#include "base/text.hpp"

namespace stagescope {
namespace {

using Scope = Expectations::Scope;

// Parts that never come again, such as batches, would otherwise grow the table without end.
constexpr size_t kMostFields = size_t{1} << 18U;

std::string Describe(const FieldInfo& field, const Summary& summary, Family family) {
  const auto [count, first] = CellsOf(summary, family);
  std::string text = std::to_string(count) + (family == kNanFamily ? " NaN" : " Inf");
  if (field.shape.empty()) return text;
  return text + (count == 1 ? ", at " : ", the first at ") +
         CellName(field, Unravel(first, field.shape, Order::kRowMajor));
}

}  // namespace

void SpecialWatch::Look(const OpenCall& call, const FieldInfo& field, const CaptureEvent& event) {
  if (!IsFloating(field.type)) return;
  const MutexLock lock(mutex_);
  has_looked_ = true;
  std::optional<Sighting> sighting;
  for (const Family family : {kNanFamily, kInfFamily}) {
    if (!settings_.stop_on[family] || wants_stop_ || (sighting && sighting->stops)) continue;
    if (auto seen = LookAt(call.stage->path, field, event, family)) sighting = std::move(seen);
  }
  if (!sighting) return;
  const std::string message = std::string(SideName(event.side)) + " " + Quoted(field.name) +
                              " of " + call.Name() + " " + sighting->message;
  Say(message);
  if (!sighting->stops) return;
  writer_.Append(Framed(Note{Note::Kind::kLiveFinding, "--stop-on", message}));
  wants_stop_ = true;
}

void SpecialWatch::Begin(const BeginEvent& event) {
  const MutexLock lock(mutex_);
  const auto parent = open_.find(event.parent);
  open_[event.call].part = PartOf(event.meta) ^ (parent == open_.end() ? 0 : parent->second.part);
}

void SpecialWatch::End(uint64_t call) {
  const MutexLock lock(mutex_);
  open_.erase(call);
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

bool SpecialWatch::IsHandedOn(const Accepted& now, const CaptureEvent& event) const {
  const auto [count, first] = now.cells;
  const std::vector<Accepted>& inputs = open_.at(event.call).inputs;
  if (event.side == Side::kInput || inputs.empty()) {
    return std::ranges::any_of(latest_, [&](const auto& entry) {
      const Accepted& earlier = entry.second;
      return earlier.family == now.family && earlier.cells.count == count &&
             earlier.cells.first == first && CellCount(earlier.shape) == CellCount(now.shape) &&
             (count > 1 || earlier.name == now.name);
    });
  }
  // Masks that meet give no fewer cells than the largest, and no more than all together.
  std::set<std::pair<uint64_t, uint64_t>> patterns;
  uint64_t together = 0;
  for (const Accepted& input : inputs) {
    if (input.family != now.family) continue;
    const uint64_t cells = input.cells.count * BroadcastFactor(input.shape, now.shape);
    if (cells == count || (input.cells.count == count && count > 1)) return true;
    if (cells > 0 && patterns.emplace(cells, input.cells.first).second) together += cells;
  }
  return !patterns.empty() && patterns.rbegin()->first <= count && count <= together;
}

std::optional<SpecialWatch::Sighting> SpecialWatch::LookAt(const std::string& path,
                                                           const FieldInfo& field,
                                                           const CaptureEvent& event,
                                                           Family family) {
  const Accepted now{field.name, field.shape, family, CellsOf(event.summary, family)};
  const uint64_t count = now.cells.count;
  OpenState& call = open_[event.call];
  if (allowed_.size() == kMostFields) allowed_.clear();
  const auto [allowed, is_first] =
      allowed_.try_emplace({field.name, call.part, field.cells(), family});
  if (count == 0) return std::nullopt;
  const Scope scope = ScopeOf(path, field, event.summary, family);
  std::optional<Sighting> sighting;
  if (count > allowed->second && scope != Scope::kAllCells && !IsHandedOn(now, event) &&
      (!is_first || scope != Scope::kFirstCells)) {
    // Padding that an output owes to an input's has leaked.
    const bool has_sources = event.side == Side::kOutput &&
                             std::ranges::count(call.inputs, family, &Accepted::family) > 0;
    const std::string cells = Describe(field, event.summary, family);
    if (!is_first || has_sources || !LooksLikePadding(field, event.summary, family)) {
      const std::string what = allowed->second == 0 ? cells
                                                    : std::to_string(count - allowed->second) +
                                                          (family == kNanFamily ? " NaN" : " Inf") +
                                                          " more than before";
      return Sighting{true,
                      "has " + what + ". If that is on purpose, say --expect " +
                          ShellWord(ExpectationName(path) + ":" + ExpectationName(field.name))};
    }
    if (!latest_.contains({field.name, family})) {
      sighting = {false, "starts with " + cells +
                             ". That looks like padding or a mask, so only more of them stop the "
                             "run; --expect silences this"};
    }
  }
  // A halo makes no allowance for the interior.
  if (count != HaloCells(field)) allowed->second = std::max(allowed->second, count);
  latest_.insert_or_assign({field.name, family}, now);
  if (event.side == Side::kInput) call.inputs.push_back(now);
  return sighting;
}

}  // namespace stagescope
