#include "live/call_finder.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace stagescope {
namespace {

std::string ValuesOf(const std::vector<MetaItem>& meta, const std::vector<std::string>& keys) {
  std::string text;
  for (const std::string& key : keys) {
    const MetaValue* value = FindMeta(meta, key);
    text += value == nullptr ? "," : Escaped(MetaText(*value), ",") + "=,";
  }
  return text;
}

}  // namespace

CallFinder::CallFinder(const Trace& reference, uint32_t rank, const Filter& run_filter)
    : reference_(reference) {
  pairing_.reference.partner.assign(reference.calls.size(), kNone);
  pairing_.reference.fate.assign(reference.calls.size(), Fate::kLeftOut);
  for (CallId id = 0; id < reference.calls.size(); ++id) {
    if (reference.RankOf(id) != rank || !reference.KeptBy(run_filter, id)) continue;
    pairing_.reference.fate[id] =
        reference.CapturesOf(id).empty() ? Fate::kOnlyAPrefix : Fate::kMissing;
    Stage& stage = stages_[reference.PathOf(id)];
    stage.calls.push_back(id);
    for (const MetaItem& item : reference.InheritedMeta(id)) {
      bool& exact = stage.keys.try_emplace(item.key, true).first->second;
      exact = exact && !IsInexact(item.value);
    }
  }
  for (auto& [path, stage] : stages_) by_letters_[Lowercase(path)].push_back(&stage);
}

CallFinder::Stage* CallFinder::FindStage(const std::string& path) {
  if (const auto found = stages_.find(path); found != stages_.end()) return &found->second;
  const auto found = by_letters_.find(Lowercase(path));
  return found != by_letters_.end() && found->second.size() == 1 ? found->second.front() : nullptr;
}

CallFinder::Queue* CallFinder::FindQueue(Stage& stage, const std::vector<MetaItem>& meta) {
  std::vector<std::string> keys;
  for (const auto& [key, exact] : stage.keys) {
    if (exact && FindMeta(meta, key) != nullptr) keys.push_back(key);
  }
  const auto [entry, is_new] = stage.queues.try_emplace(keys);
  auto& queues = entry->second;
  for (const CallId id : is_new ? std::span(stage.calls) : std::span<CallId>()) {
    Queue& queue = queues[ValuesOf(reference_.InheritedMeta(id), keys)];
    queue.calls.push_back(id);
    const Call& first = reference_.calls[queue.calls.front()];
    const Call& call = reference_.calls[id];
    queue.concurrent =
        queue.concurrent || first.thread != call.thread || first.process != call.process;
  }
  const auto found = queues.find(ValuesOf(meta, keys));
  return found == queues.end() ? nullptr : &found->second;
}

void CallFinder::Pair(const Trace& run, CallId call) {
  CallId& partner = pairing_.run.partner.emplace_back(kNone);
  Fate& fate = pairing_.run.fate.emplace_back(Fate::kLeftOut);
  if (!run.KeptBy(reference_.processes.front().filter, call) ||
      (reference_.ignores && reference_.ignores(run.PathOf(call), nullptr))) {
    return;
  }
  Stage* stage = FindStage(run.PathOf(call));
  Queue* queue = stage == nullptr ? nullptr : FindQueue(*stage, run.InheritedMeta(call));
  while (queue != nullptr && queue->next < queue->calls.size() &&
         pairing_.reference.partner[queue->calls[queue->next]] != kNone) {
    ++queue->next;
  }
  if (queue == nullptr || queue->next == queue->calls.size()) {
    const bool stopped = reference_.processes.front().ending == Ending::kStopped;
    fate = stopped ? Fate::kLeftOut : Fate::kMissing;
    return;
  }
  const uint32_t thread = run.calls[call].thread;
  if (queue->run_thread != kNone && queue->run_thread != thread) queue->concurrent = true;
  queue->run_thread = thread;
  const CallId candidate = queue->calls[queue->next++];
  fate = pairing_.reference.fate[candidate] = queue->concurrent ? Fate::kAmbiguous : Fate::kPaired;
  if (queue->concurrent) return;
  partner = candidate;
  pairing_.reference.partner[candidate] = call;
}

CallId CallFinder::FindForPart(const Trace& run, CallId call, const Index& start) {
  Stage* stage = FindStage(run.PathOf(call));
  Queue* queue = stage == nullptr ? nullptr : FindQueue(*stage, run.InheritedMeta(call));
  if (queue == nullptr) return kNone;
  const size_t position = queue->next_by_part[start]++;
  return position < queue->calls.size() ? queue->calls[position] : kNone;
}

void CallFinder::ExcuseLaterCalls() {
  bool reached = false;
  for (auto id = static_cast<CallId>(reference_.calls.size()); id-- > 0;) {
    Fate& fate = pairing_.reference.fate[id];
    reached = reached || fate == Fate::kPaired;
    if (fate == Fate::kMissing &&
        (!reached || reference_.IsConcurrent(reference_.calls[id].stage))) {
      fate = Fate::kLeftOut;
    }
  }
}

void CallFinder::ExcuseAllCalls() {
  std::ranges::replace(pairing_.reference.fate, Fate::kMissing, Fate::kLeftOut);
}

}  // namespace stagescope
