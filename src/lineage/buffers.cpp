#include "lineage/buffers.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>

namespace stagescope {
namespace {

// Modulo `period`, an array lies within this many bytes from its start.
uint64_t WidthModulo(const FieldInfo& field, uint64_t period) {
  uint64_t width = SizeOf(field.type);
  for (size_t axis = 0; axis < field.shape.size(); ++axis) {
    const auto stride = static_cast<uint64_t>(std::abs(field.strides[axis]));
    if (stride % period != 0) width += stride * static_cast<uint64_t>(field.shape[axis] - 1);
  }
  return width;
}

}  // namespace

Footprint Footprint::Of(const Trace& trace, CaptureId capture) {
  const FieldInfo& field = trace.FieldOf(capture);
  const uint64_t address = trace.DetailsOf(capture).address;
  if (address == 0 || field.cells() == 0 || field.strides.size() != field.shape.size()) {
    return {.field = &field};
  }
  const auto [lowest, highest] = OffsetsTouched(field.shape, field.strides);
  return {trace.calls()[trace.CallOf(capture)].process, address,
          address + static_cast<uint64_t>(lowest),
          address + static_cast<uint64_t>(highest) + SizeOf(field.type), &field};
}

bool Footprint::SameLayout(const Footprint& other) const {
  return address == other.address && end == other.end && Spans(other) &&
         (field == other.field ||
          (field->shape == other.field->shape && field->strides == other.field->strides));
}

bool Footprint::Covers(const Footprint& other) const {
  if (!Spans(other)) return false;
  if (field->bytes() == end - start || SameLayout(other)) return true;
  // A strided array covers the boxes within it.
  std::optional<Index> corner = IndexAt(other.address);
  if (!corner || SizeOf(field->type) != SizeOf(other.field->type)) return false;
  for (size_t axis = 0; axis < other.field->shape.size(); ++axis) {
    if (other.field->shape[axis] == 1) continue;
    const auto own = static_cast<size_t>(
        std::ranges::find(field->strides, other.field->strides[axis]) - field->strides.begin());
    if (own == corner->size()) return false;
    (*corner)[own] += other.field->shape[axis] - 1;
    if ((*corner)[own] >= field->shape[own]) return false;
  }
  return true;
}

bool Footprint::MayShareCells(const Footprint& other) const {
  if (process != other.process || end <= other.start || other.end <= start) return false;
  if (start == other.start) return true;
  for (const FieldInfo* strided : {field, other.field}) {
    for (const int64_t stride : strided->strides) {
      const auto period = static_cast<uint64_t>(std::abs(stride));
      if (period == 0) continue;
      const uint64_t ahead = ((other.start % period) + period - (start % period)) % period;
      if (ahead >= WidthModulo(*field, period) &&
          ahead + WidthModulo(*other.field, period) <= period) {
        return false;
      }
    }
  }
  return true;
}

std::optional<Index> Footprint::IndexAt(uint64_t cell_address) const {
  if (cell_address < start || cell_address >= end) return std::nullopt;
  std::vector<size_t> axes(field->shape.size());
  std::iota(axes.begin(), axes.end(), size_t{0});
  std::ranges::sort(axes, std::greater(),
                    [&](size_t axis) { return std::abs(field->strides[axis]); });
  Index index(axes.size());
  auto rest = static_cast<int64_t>(cell_address - start);
  for (const size_t axis : axes) {
    const int64_t stride = std::abs(field->strides[axis]);
    const int64_t last = field->shape[axis] - 1;
    const int64_t steps = stride == 0 ? 0 : std::min(rest / stride, last);
    rest -= steps * stride;
    index[axis] = field->strides[axis] < 0 ? last - steps : steps;
  }
  return rest == 0 ? std::optional(index) : std::nullopt;
}

template <class Visit>
void BufferMap::VisitOverlapping(const Footprint& footprint, Visit visit) {
  for (auto& [bits, entries] : by_size_) {
    const uint64_t longest = ~uint64_t{0} >> (64 - bits);
    auto entry = entries.lower_bound(footprint.start - std::min(footprint.start, longest));
    while (entry != entries.end() && entry->first < footprint.end) {
      const bool drop = entry->second.footprint.end > footprint.start && visit(entry->second);
      entry = drop ? entries.erase(entry) : std::next(entry);
    }
  }
}

void BufferMap::Insert(CaptureId capture, const Footprint& footprint) {
  if (!footprint.known()) return;
  bool placed = false;
  VisitOverlapping(footprint, [&](Entry& entry) {
    if (placed || !footprint.SameLayout(entry.footprint)) return footprint.Covers(entry.footprint);
    entry = {capture, footprint};
    placed = true;
    return false;
  });
  if (placed) return;
  by_size_[static_cast<int>(std::bit_width(footprint.end - footprint.start))].emplace(
      footprint.start, Entry{capture, footprint});
}

void BufferMap::Find(const Footprint& wanted, std::vector<Entry>& found) {
  found.clear();
  if (!wanted.known()) return;
  VisitOverlapping(wanted, [&](const Entry& entry) {
    if (wanted.MayShareCells(entry.footprint)) found.push_back(entry);
    return false;
  });
  std::ranges::sort(found, std::greater(), &Entry::capture);
  // Parts that overlap each other add up to more than they cover.
  uint64_t bytes_in_parts = 0;
  for (size_t i = 0; i + 1 < found.size(); ++i) {
    const Footprint& part = found[i].footprint;
    if (wanted.Covers(part)) bytes_in_parts += part.field->bytes();
    if (part.Covers(wanted) || bytes_in_parts == wanted.field->bytes()) found.resize(i + 1);
  }
}

}  // namespace stagescope
