#include "record/spots.hpp"

#include <link.h>

#include <cstring>
#include <span>

#include "device/shared_library.hpp"

namespace stagescope {
namespace {

// Names that change with every call would otherwise grow the cache without end.
constexpr size_t kMostEntries = 16384;

uint64_t KeyOf(const StageEntry* parent, const stagescope_stage& mark) {
  uint64_t key = reinterpret_cast<uintptr_t>(parent) + (static_cast<uint64_t>(mark.line) << 24U);
  for (const char* c = mark.name; *c != '\0'; ++c) {
    key = (key * 33) + static_cast<unsigned char>(*c);
  }
  return key * 0x9E3779B97F4A7C15U;
}

// The name, the file and the function, each if it lies in a read-only part of a loaded object.
std::array<const char*, 3> LiteralsOf(const stagescope_stage& mark) {
  struct Search {
    std::array<const char*, 3> texts;
    std::array<const char*, 3> found;
  } search{{mark.name, mark.file, mark.function}, {}};
  const auto look = [](dl_phdr_info* object, size_t /*size*/, void* data) {
    auto& [texts, found] = *static_cast<Search*>(data);
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
      for (size_t i = 0; i < texts.size(); ++i) {
        const uintptr_t offset = reinterpret_cast<uintptr_t>(texts[i]) - object->dlpi_addr;
        if (offset - segment.p_vaddr < segment.p_memsz) found[i] = texts[i];
      }
    }
    return found == texts ? 1 : 0;
  };
  WalkLoadedObjects(look, &search);
  return search.found;
}

}  // namespace

bool SpotCache::Entry::HasSite(const stagescope_stage& mark) const {
  if (mark.file != nullptr && mark.file == literals[1] && mark.function == literals[2]) return true;
  return spot.site.file == (mark.file == nullptr ? "" : mark.file) &&
         spot.site.function == (mark.function == nullptr ? "" : mark.function);
}

Spot* SpotCache::FindByText(const StageEntry* parent, const stagescope_stage& mark) {
  const uint64_t key = KeyOf(parent, mark);
  for (uint64_t at = key >> 48U; slots_[at & mask_] != nullptr; ++at) {
    Entry& entry = *slots_[at & mask_];
    if (entry.key != key || entry.parent != parent || entry.line != mark.line ||
        std::strcmp(entry.name.c_str(), mark.name) != 0 || !entry.HasSite(mark)) {
      continue;
    }
    if (mark.file != nullptr && entry.literals == std::array{mark.name, mark.file, mark.function}) {
      LiteralFor(parent, mark) = {mark.name, mark.file, mark.line, parent, &entry.spot};
    }
    return &entry.spot;
  }
  return nullptr;
}

void SpotCache::Place(Entry* entry) {
  uint64_t at = entry->key >> 48U;
  while (slots_[at & mask_] != nullptr) ++at;
  slots_[at & mask_] = entry;
}

Spot& SpotCache::Add(const StageEntry* parent, const stagescope_stage& mark, Spot spot) {
  if (entries_.size() == kMostEntries) Clear();
  if (4 * entries_.size() >= slots_.size()) {
    slots_.assign(2 * slots_.size(), nullptr);
    mask_ = slots_.size() - 1;
    for (const auto& entry : entries_) Place(entry.get());
  }
  entries_.push_back(std::make_unique<Entry>(
      Entry{KeyOf(parent, mark), parent, mark.line, LiteralsOf(mark), mark.name, std::move(spot)}));
  Place(entries_.back().get());
  return entries_.back()->spot;
}

void SpotCache::Clear() { *this = {}; }

}  // namespace stagescope
