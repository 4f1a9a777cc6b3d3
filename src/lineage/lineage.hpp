#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/recent_map.hpp"
#include "lineage/buffers.hpp"
#include "trace/trace.hpp"

namespace stagescope {

// How a capture's values relate to those of an earlier one.
enum class Relation : uint8_t {
  kSame,      // The same bytes in the same buffer.
  kCopy,      // The same bytes elsewhere.
  kView,      // One is part of the other, or the same cells in another order.
  kChanged,   // The same buffer or name, with other bytes: unmarked code came between.
  kComputed,  // An output, from an input of its call.
  kPresumed,  // The code of a call that has calls inside may have made it from the other.
};

inline bool IsExact(Relation relation) { return relation <= Relation::kCopy; }

struct Link {
  CaptureId from;
  Relation relation;
};

// Finds a number by a hash, until 32,768 others have been seen since that hash last was. It keeps
// only a part of the hash, to stay in the cache, and asks `has_it` whether a number is the right
// one.
class RecentByHash {
 public:
  uint32_t& At(const Hash& hash, const auto& has_it) {
    uint32_t& number = numbers_.At(static_cast<uint32_t>(HashHasher()(hash)), kNone);
    if (number != kNone && !has_it(number)) number = kNone;
    return number;
  }

 private:
  RecentMap<uint32_t, uint32_t, std::hash<uint32_t>, size_t{1} << 15U> numbers_;
};

// Links each input to the captures that it got its values from, by buffer, content hash and name.
// Those are outputs, or inputs that first showed values which no recorded call wrote. An output is
// linked only if it hands on the output of a call inside its own. Allocators reuse addresses, so a
// buffer under another name counts only if a few cells fit, or without values the extremes.
class Lineage {
 public:
  explicit Lineage(const Trace& trace);

  // Takes each capture once, in order. For an input it returns the last writer, or kNone.
  CaptureId Add(CaptureId capture);
  // The latest first.
  [[nodiscard]] std::span<const Link> LinksOf(CaptureId capture) const {
    return std::span(links_).subspan(starts_[capture], starts_[capture + 1] - starts_[capture]);
  }
  [[nodiscard]] CaptureId WriterOf(CaptureId input) const { return writers_[input]; }
  // A number, from 0, that captures of one name share.
  [[nodiscard]] uint32_t NameOf(CaptureId capture) const {
    return name_of_field_[trace_.captures()[capture].field];
  }

 private:
  void NumberNames();
  void LinkInput(CaptureId input, const Footprint& footprint, CaptureId equal);
  bool LinkByBuffer(CaptureId input, const Footprint& footprint);
  void LinkExactly(CaptureId capture, CaptureId from);
  [[nodiscard]] bool IsSameArray(CaptureId input, const Footprint& footprint,
                                 const BufferMap::Entry& earlier) const;
  [[nodiscard]] bool IsInside(CaptureId inner, CaptureId outer) const;
  [[nodiscard]] bool IsOutput(CaptureId capture) const {
    return trace_.SideOf(capture) == Side::kOutput;
  }

  const Trace& trace_;
  std::vector<Link> links_;
  std::vector<uint32_t> starts_ = {0};
  std::vector<CaptureId> writers_;

  uint32_t rank_ = 0;
  BufferMap buffers_;
  std::vector<BufferMap::Entry> overlapping_;
  RecentByHash by_hash_;
  std::unordered_map<std::string_view, uint32_t> names_;
  std::vector<uint32_t> name_of_field_;
  std::vector<CaptureId> by_name_;  // The latest output.
};

}  // namespace stagescope
