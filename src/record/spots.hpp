#pragma once

#include <stagescope/stagescope.h>

#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "record/open_call.hpp"

namespace stagescope {

// What a session has worked out for one mark under one parent.
struct Spot {
  StageEntry* stage = nullptr;
  bool recorded = false;
  uint32_t stage_definition = 0;
  uint32_t site_definition = 0;
  uint32_t entry_definition = 0;
  Totals* totals = nullptr;  // Null unless it is timed in the process.
  Site site;
};

// One thread's spots, so that entering a stage again takes no lock and allocates nothing.
class SpotCache {
 public:
  // `mark.name` is not null.
  [[nodiscard]] const Spot* Find(const StageEntry* parent, const stagescope_stage& mark) const {
    size_t length = 0;
    const uint64_t key = KeyOf(parent, mark, length);
    for (uint64_t at = key >> 48U;; ++at) {
      const Entry* entry = slots_[at & mask_];
      if (entry == nullptr) return nullptr;
      if (entry->key == key && entry->parent == parent && entry->line == mark.line &&
          entry->HasName(mark.name, length) && entry->HasSite(mark)) {
        return &entry->spot;
      }
    }
  }
  const Spot& Add(const StageEntry* parent, const stagescope_stage& mark, Spot spot);
  void Clear();

 private:
  struct Entry {
    uint64_t key;
    const StageEntry* parent;
    int64_t line;
    const char* lasting_file;  // Both null unless the mark promised that they last.
    const char* lasting_function;
    std::string name;
    Spot spot;

    // The key holds all of a short name.
    [[nodiscard]] bool HasName(const char* other, size_t length) const {
      return length == name.size() &&
             (length <= sizeof key || std::memcmp(name.data(), other, length) == 0);
    }
    [[nodiscard]] bool HasSite(const stagescope_stage& mark) const {
      return (mark.file == lasting_file && mark.function == lasting_function &&
              mark.file != nullptr) ||
             HasSiteText(mark);
    }
    [[nodiscard]] bool HasSiteText(const stagescope_stage& mark) const;
  };

  static uint64_t KeyOf(const StageEntry* parent, const stagescope_stage& mark, size_t& length) {
    uint64_t name = 0;
    for (; mark.name[length] != '\0'; ++length) {
      name = ((name << 8U) | (name >> 56U)) ^ static_cast<unsigned char>(mark.name[length]);
    }
    const uint64_t place =
        reinterpret_cast<uintptr_t>(parent) + (static_cast<uint64_t>(mark.line) << 24U);
    return (name + place) * 0x9E3779B97F4A7C15U;
  }
  void Place(const Entry* entry);

  static constexpr size_t kFewestSlots = 64;
  std::vector<std::unique_ptr<Entry>> entries_;
  std::vector<const Entry*> slots_ = std::vector<const Entry*>(kFewestSlots);
  size_t mask_ = kFewestSlots - 1;
};

}  // namespace stagescope
