#include "live/call_guesser.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "match/conformed_run.hpp"
#include "trace/conform.hpp"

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

CallGuesser::CallGuesser(const Trace& reference, const Filter& run_filter)
    : reference_(reference), is_wrapped_(IsWrapped(reference)), taken_(reference.calls().size()) {
  for (CallId id = 0; id < reference.calls().size(); ++id) {
    if (!reference.KeptBy(run_filter, id)) continue;
    Stage& stage = stages_[reference.PathOf(id)];
    stage.calls.push_back(id);
    for (const MetaItem& item : reference.InheritedMeta(id)) {
      bool& exact = stage.keys.try_emplace(item.key, true).first->second;
      exact = exact && !IsInexact(item.value);
    }
  }
  for (auto& [path, stage] : stages_) by_letters_[Lowercase(path)].push_back(&stage);
}

CallGuesser::Stage* CallGuesser::FindStage(const std::string& path) {
  if (const auto found = stages_.find(path); found != stages_.end()) return &found->second;
  const auto found = by_letters_.find(Lowercase(path));
  return found != by_letters_.end() && found->second.size() == 1 ? found->second.front() : nullptr;
}

CallGuesser::Queue* CallGuesser::FindQueue(const Trace& run, CallId own, bool by_all_keys) {
  Stage* named = FindStage(run.PathOf(own));
  if (named == nullptr) return nullptr;
  Stage& stage = *named;
  const std::vector<MetaItem> meta = run.InheritedMeta(own);
  std::vector<std::string> keys;
  for (const auto& [key, exact] : stage.keys) {
    if ((exact || by_all_keys) && FindMeta(meta, key) != nullptr) keys.push_back(key);
  }
  const auto [entry, is_new] = stage.queues.try_emplace(keys);
  auto& queues = entry->second;
  for (const CallId id : is_new ? std::span(stage.calls) : std::span<CallId>()) {
    Queue& queue = queues[ValuesOf(reference_.InheritedMeta(id), keys)];
    queue.calls.push_back(id);
    queue.is_iteration = is_wrapped_ && std::ranges::count(keys, kLoopKeys[1]) > 0;
    const Call& first = reference_.calls()[queue.calls.front()];
    const Call& call = reference_.calls()[id];
    queue.concurrent =
        queue.concurrent || first.thread != call.thread || first.process != call.process;
  }
  const auto found = queues.find(ValuesOf(meta, keys));
  return found == queues.end() ? nullptr : &found->second;
}

void CallGuesser::LearnFrom(const Trace& earlier) {
  const CallPairing pairing = PairCalls(reference_, earlier, Filter());
  const bool is_wrapped = IsWrapped(earlier);
  for (CallId id = 0; id < earlier.calls().size(); ++id) {
    const bool is_in_loop =
        is_wrapped && FindMeta(earlier.InheritedMeta(id), kLoopKeys[1]) != nullptr;
    if (!is_in_loop && !earlier.IsConcurrent(earlier.calls()[id].stage)) {
      learnt_[{earlier.PathOf(id), earlier.calls()[id].number}] = pairing.run.partner[id];
    } else if (is_in_loop) {
      learnt_in_loops_[{earlier.PathOf(id), DescribeMeta(earlier.InheritedMeta(id))}].push_back(
          pairing.run.partner[id]);
    }
  }
}

CallId CallGuesser::Pair(const Trace& run, CallId call) {
  if (!run.KeptBy(reference_.processes.front().filter, call) ||
      (reference_.ignores && reference_.ignores(run.PathOf(call), nullptr)))
    return kNone;
  if (const auto found = learnt_.find({run.PathOf(call), run.calls()[call].number});
      found != learnt_.end()) {
    if (found->second != kNone) taken_[found->second] = true;
    return found->second;
  }
  if (const auto found =
          learnt_in_loops_.find({run.PathOf(call), DescribeMeta(run.InheritedMeta(call))});
      found != learnt_in_loops_.end() && !found->second.empty()) {
    const CallId partner = found->second.front();
    found->second.pop_front();
    return partner;
  }
  Queue* queue = FindQueue(run, call, true);
  if (queue == nullptr) queue = FindQueue(run, call, false);
  if (queue == nullptr) return kNone;
  while (queue->next < queue->calls.size() && taken_[queue->calls[queue->next]]) ++queue->next;
  const uint32_t thread = run.calls()[call].thread;
  if (queue->run_thread != kNone && queue->run_thread != thread) queue->concurrent = true;
  queue->run_thread = thread;
  if ((queue->concurrent && !queue->is_iteration) || queue->next == queue->calls.size())
    return kNone;
  taken_[queue->calls[queue->next]] = true;
  return queue->calls[queue->next];
}

CallId CallGuesser::FindForPart(const Trace& run, CallId call, const Index& start) {
  Queue* queue = FindQueue(run, call, false);
  if (queue == nullptr) return kNone;
  const size_t position = queue->next_by_part[start]++;
  return position < queue->calls.size() ? queue->calls[position] : kNone;
}

}  // namespace stagescope
