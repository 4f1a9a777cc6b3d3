#pragma once

#include <stagescope/stagescope.h>

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "record/open_call.hpp"

namespace stagescope {

// What a session has worked out for one mark under one parent.
struct Spot {
  StageEntry* stage = nullptr;
  bool recorded = false;
  bool is_defined = false;  // Its first call that is recorded sees to that.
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
  [[nodiscard]] Spot* Find(const StageEntry* parent, const stagescope_stage& mark) {
    Spot* spot = FindLiteral(parent, mark);
    return spot != nullptr ? spot : FindByText(parent, mark);
  }
  // Only a mark of literals that Find has seen.
  [[nodiscard]] Spot* FindLiteral(const StageEntry* parent, const stagescope_stage& mark) {
    const Literal& literal = LiteralFor(parent, mark);
    const bool is_known = literal.name == mark.name && literal.parent == parent &&
                          literal.line == mark.line && literal.file == mark.file;
    return __builtin_expect(is_known, 1) ? literal.spot : nullptr;
  }
  Spot& Add(const StageEntry* parent, const stagescope_stage& mark, Spot spot);
  void Clear();

 private:
  struct Entry {
    uint64_t key;
    const StageEntry* parent;
    int64_t line;
    std::array<const char*, 3> literals;  // The name, file and function; null unless literal.
    std::string name;
    Spot spot;

    [[nodiscard]] bool HasSite(const stagescope_stage& mark) const;
  };
  // A mark whose texts are literals is known by their addresses.
  struct Literal {
    const char* name = nullptr;
    const char* file = nullptr;
    int64_t line = 0;
    const StageEntry* parent = nullptr;
    Spot* spot = nullptr;
  };

  Literal& LiteralFor(const StageEntry* parent, const stagescope_stage& mark) {
    const uint64_t key =
        reinterpret_cast<uintptr_t>(parent) + reinterpret_cast<uintptr_t>(mark.name);
    return literals_[(key * 0x9E3779B97F4A7C15U) >> 56U];
  }
  Spot* FindByText(const StageEntry* parent, const stagescope_stage& mark);
  void Place(Entry* entry);

  static constexpr size_t kFewestSlots = 64;
  std::vector<std::unique_ptr<Entry>> entries_;
  std::vector<Entry*> slots_ = std::vector<Entry*>(kFewestSlots);
  size_t mask_ = kFewestSlots - 1;
  std::array<Literal, 256> literals_{};
};

}  // namespace stagescope
