#include "trace/namesakes.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/text.hpp"
#include "trace/trace.hpp"

namespace stagescope {

namespace {

// Addresses are alike in their low bits, by which the table goes.
uint64_t Stirred(uint64_t address) { return std::rotl(address * 0x9E3779B97F4A7C15U, 32); }

}  // namespace

void NamesakeIndex::Indexed::Add(uint64_t key, uint32_t capture) {
  uint32_t& head = heads.try_emplace(key, kNone).first.value();
  entries.emplace_back(capture, std::exchange(head, static_cast<uint32_t>(entries.size())));
}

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
    indexed->Add(hash(trace.FieldOf(id).name), id);
    if (!trace.captures()[id].has_summary) continue;
    if (const uint64_t own = trace.DetailsOf(id).address; own != 0) indexed->Add(Stirred(own), id);
  }
  indexed->last = last;
  std::vector<CaptureId> found;
  const auto collect = [&](uint64_t key, size_t most) {
    const auto head = indexed->heads.find(key);
    for (uint32_t at = head == indexed->heads.end() ? kNone : head->second; at != kNone && most > 0;
         at = indexed->entries[at].second, --most) {
      found.push_back(indexed->entries[at].first);
    }
  };
  collect(hash(name), SIZE_MAX);
  collect(Stirred(address), kMostInOneBuffer);  // One may have served for every field.
  std::ranges::sort(found);
  found.erase(std::ranges::unique(found).begin(), found.end());
  return found;
}

}  // namespace stagescope
