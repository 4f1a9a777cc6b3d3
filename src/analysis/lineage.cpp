#include "analysis/lineage.hpp"

namespace stagescope {

CaptureId Lineage::Add(CaptureId capture) {
  if (const uint32_t rank = trace_.RankOf(trace_.captures[capture].call); rank != rank_) {
    rank_ = rank;
    by_buffer_.clear();
    by_hash_.clear();
    by_name_.clear();
  }
  if (trace_.captures[capture].side == Side::kInput) return WriterOf(capture);
  Remember(capture);
  return kNone;
}

std::pair<Lineage::Address, uint64_t> Lineage::ExtentOf(CaptureId capture) const {
  const FieldInfo& field = trace_.FieldOf(capture);
  const uint64_t address = trace_.captures[capture].address;
  if (address == 0 || field.cells() == 0 || field.strides.size() != field.shape.size()) return {};
  const auto [lowest, highest] = OffsetsTouched(field.shape, field.strides);
  return {{trace_.calls[trace_.captures[capture].call].process,
           address + static_cast<uint64_t>(lowest)},
          address + static_cast<uint64_t>(highest) + SizeOf(field.type)};
}

void Lineage::Remember(CaptureId output) {
  // A parent that only hands on its child's output did not write it.
  const Capture& capture = trace_.captures[output];
  if (const auto same = by_hash_.find(capture.summary.hash); same != by_hash_.end()) {
    const Capture& earlier = trace_.captures[same->second];
    CallId around = trace_.calls[earlier.call].parent;
    while (around != kNone && around != capture.call) around = trace_.calls[around].parent;
    if (around != kNone && earlier.address == capture.address) {
      by_name_[trace_.FieldOf(output).name] = same->second;
      return;
    }
  }
  by_hash_[capture.summary.hash] = output;
  by_name_[trace_.FieldOf(output).name] = output;
  const auto [start, end] = ExtentOf(output);
  if (end == 0) return;
  auto covered = by_buffer_.lower_bound(start);
  while (covered != by_buffer_.end() && covered->first < Address{start.first, end}) {
    covered = covered->second.end <= end ? by_buffer_.erase(covered) : std::next(covered);
  }
  by_buffer_[start] = {end, output};
}

CaptureId Lineage::LatestOverlapping(CaptureId input) const {
  const auto [start, end] = ExtentOf(input);
  if (end == 0) return kNone;
  auto entry = by_buffer_.lower_bound(start);
  if (entry != by_buffer_.begin()) --entry;
  CaptureId latest = kNone;
  for (; entry != by_buffer_.end() && entry->first < Address{start.first, end}; ++entry) {
    const auto& [extent_end, writer] = entry->second;
    const bool overlaps = entry->first.first == start.first && extent_end > start.second;
    if (overlaps && (latest == kNone || writer > latest)) latest = writer;
  }
  return latest;
}

CaptureId Lineage::WriterOf(CaptureId input) const {
  const Capture& capture = trace_.captures[input];
  const FieldInfo& field = trace_.FieldOf(input);
  const auto find = [](const auto& table, const auto& key) {
    const auto found = table.find(key);
    return found == table.end() ? kNone : found->second;
  };
  const CaptureId in_buffer = LatestOverlapping(input);
  const CaptureId by_name = find(by_name_, field.name);
  const CaptureId by_hash = find(by_hash_, capture.summary.hash);
  for (const CaptureId writer : {in_buffer, by_name}) {
    if (writer != kNone && trace_.captures[writer].summary.hash == capture.summary.hash) {
      return writer;
    }
  }
  // Equal contents mean a copy, except that unrelated arrays are often all zeros or all ones.
  const bool uniform = capture.has_summary && capture.summary.min_bits == capture.summary.max_bits;
  if (by_hash != kNone && (!uniform || by_name == kNone || by_hash > by_name)) return by_hash;
  // An allocator reuses addresses, so a buffer counts only for its own name or for a smaller view.
  if (in_buffer != kNone) {
    const FieldInfo& written = trace_.FieldOf(in_buffer);
    if (written.name == field.name) return in_buffer;
    if (written.type == field.type &&
        (by_name == kNone || (in_buffer > by_name && written.cells() > field.cells()))) {
      return in_buffer;
    }
  }
  return by_name;
}

}  // namespace stagescope
