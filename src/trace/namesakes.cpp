#include "trace/namesakes.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "trace/trace.hpp"

namespace stagescope {

std::vector<uint32_t> NamesakeIndex::Find(const Trace& trace, uint32_t last, std::string_view name,
                                          uint64_t address) {
  constexpr size_t kMostCalls = 16;
  constexpr size_t kMostInOneBuffer = 16;
  const auto hash = [](std::string_view text) { return std::hash<std::string>()(Lowercase(text)); };
  const std::scoped_lock lock(mutex_);
  auto indexed = std::ranges::find(calls_, trace.CallOf(last), &Indexed::call);
  if (indexed == calls_.end()) {
    if (calls_.size() == kMostCalls) calls_.pop_back();
    indexed = calls_.insert(calls_.begin(), {trace.CallOf(last)});
  }
  // A live run's call has grown since.
  for (CaptureId id = last; id != indexed->last; id = trace.captures()[id].previous) {
    indexed->captures.emplace(hash(trace.FieldOf(id).name), id);
    if (!trace.captures()[id].has_summary) continue;
    if (const uint64_t own = trace.DetailsOf(id).address; own != 0)
      indexed->captures.emplace(own, id);
  }
  indexed->last = last;
  std::vector<CaptureId> found;
  for (const uint64_t key : {uint64_t{hash(name)}, address}) {
    // One buffer may have served for every field.
    size_t left = key == address ? kMostInOneBuffer : SIZE_MAX;
    for (auto entry = indexed->captures.find(key);
         entry != indexed->captures.end() && entry->first == key && left > 0; ++entry, --left)
      found.push_back(entry->second);
  }
  std::ranges::sort(found);
  found.erase(std::ranges::unique(found).begin(), found.end());
  return found;
}

}  // namespace stagescope
