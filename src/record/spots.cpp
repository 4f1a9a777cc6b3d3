#include "record/spots.hpp"

namespace stagescope {
namespace {

// Names that change with every call would otherwise grow the cache without end.
constexpr size_t kMostEntries = 16384;

}  // namespace

bool SpotCache::Entry::HasSiteText(const stagescope_stage& mark) const {
  return spot.site.file == (mark.file == nullptr ? "" : mark.file) &&
         spot.site.function == (mark.function == nullptr ? "" : mark.function);
}

void SpotCache::Place(const Entry* entry) {
  uint64_t at = entry->key >> 48U;
  while (slots_[at & mask_] != nullptr) ++at;
  slots_[at & mask_] = entry;
}

const Spot& SpotCache::Add(const StageEntry* parent, const stagescope_stage& mark, Spot spot) {
  if (entries_.size() == kMostEntries) Clear();
  if (4 * entries_.size() >= slots_.size()) {
    slots_.assign(2 * slots_.size(), nullptr);
    mask_ = slots_.size() - 1;
    for (const auto& entry : entries_) Place(entry.get());
  }
  const bool lasts = (mark.flags & STAGESCOPE_LASTING_SITE) != 0;
  size_t length = 0;
  entries_.push_back(std::make_unique<Entry>(
      Entry{KeyOf(parent, mark, length), parent, mark.line, lasts ? mark.file : nullptr,
            lasts ? mark.function : nullptr, mark.name, std::move(spot)}));
  Place(entries_.back().get());
  return entries_.back()->spot;
}

void SpotCache::Clear() { *this = {}; }

}  // namespace stagescope
