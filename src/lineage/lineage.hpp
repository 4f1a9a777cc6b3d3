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

// An array is recognised by its contents until 65,536 others have been seen since it last was.
template <class Value>
using RecentByHash = RecentMap<Hash, Value, HashHasher, size_t{1} << 16U>;

// Links each input to the captures that it got its values from, by buffer, content hash and name.
// Those are outputs, or inputs that first showed values which no recorded call wrote. An output is
// linked only if it hands on the output of a call inside its own.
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
    return trace_.captures()[capture].side == Side::kOutput;
  }

  const Trace& trace_;
  std::vector<Link> links_;
  std::vector<uint32_t> starts_ = {0};
  std::vector<CaptureId> writers_;

  uint32_t rank_ = 0;
  BufferMap buffers_;
  std::vector<BufferMap::Entry> overlapping_;
  RecentByHash<CaptureId> by_hash_;
  std::unordered_map<std::string_view, uint32_t> names_;
  std::vector<uint32_t> name_of_field_;
  std::vector<CaptureId> by_name_;  // The latest output.
};

}  // namespace stagescope
