#include "trace/field.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/limits.hpp"
#include "base/text.hpp"

namespace stagescope {

namespace {

bool Fits(const Found& found, const Shape& shape, Order order) {
  const auto room = CheckedByteCount({found.first}, 1);
  if (!room || found.whole.empty()) return room.has_value();
  Shape whole = found.whole;
  if (whole.size() != shape.size()) return false;
  if (whole.front() == Found::kAnyRows && order == Order::kRowMajor) whole.front() = shape.front();
  return CheckedByteCount(whole, 1).value_or(0) > 0 &&
         std::ranges::equal(shape, whole, std::less_equal());
}

}  // namespace

std::optional<std::string> FieldInfo::Fault() const {
  const size_t dimensions = shape.size();
  if (name.empty()) return "it has no name";
  if (name.size() > kMaxNameBytes) {
    return "its name is over the limit of " + std::to_string(kMaxNameBytes) + " bytes";
  }
  if (dimensions > kMaxDimensions) {
    return "it is over the limit of " + std::to_string(kMaxDimensions) + " dimensions";
  }
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; })) {
    return "it has a negative extent in its shape " + IndexText(shape);
  }
  if (!CheckedByteCount(shape, SizeOf(type))) {
    return "its shape " + IndexText(shape) + " is over the limit of 1 TiB";
  }
  if (found && !Fits(*found, shape, order)) return "it does not lie in its variable";
  for (const auto& [length, what] : {std::pair{strides.size(), "strides"},
                                     {axes.size(), "axis names"},
                                     {lower_bounds.size(), "lower bounds"},
                                     {halo.size(), "halo widths"}}) {
    if (length != 0 && length != dimensions) {
      return "it has " + std::to_string(dimensions) + " dimensions and " + std::to_string(length) +
             " " + what;
    }
  }
  constexpr int64_t kFarthest = int64_t{1} << 56;
  const auto too_far = [](int64_t number) { return number > kFarthest || number < -kFarthest; };
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    int64_t reach = 0;
    if (__builtin_mul_overflow(strides[axis], shape[axis] - 1, &reach) || too_far(reach)) {
      return "its strides " + IndexText(strides) + " reach outside any memory";
    }
  }
  if (std::ranges::any_of(lower_bounds, too_far)) return "a lower bound is out of range";
  for (size_t axis = 0; axis < halo.size(); ++axis) {
    const auto [lower, upper] = halo[axis];
    if (lower < 0 || upper < 0 || lower > shape[axis] || upper > shape[axis] - lower) {
      return "its halo " + IndexText({lower, upper}) + " does not fit axis " +
             std::to_string(axis) + " of its shape " + IndexText(shape);
    }
  }
  return PlacementFault(*this);
}

std::string IndexText(const Index& index) {
  std::vector<std::string> numbers;
  for (const int64_t number : index) numbers.push_back(std::to_string(number));
  return "[" + Join(numbers, ",") + "]";
}

std::string OwnIndexText(const FieldInfo& field, const Index& index) {
  if (field.lower_bounds.empty() || index.size() != field.lower_bounds.size()) return {};
  Index own = index;
  for (size_t axis = 0; axis < own.size(); ++axis) own[axis] += field.lower_bounds[axis];
  const std::string list = IndexText(own);
  return "(" + list.substr(1, list.size() - 2) + ")";
}

std::string CellName(const FieldInfo& field, const Index& index) {
  std::vector<std::string> others;
  if (const std::string own = OwnIndexText(field, index); !own.empty()) {
    others.push_back(Printable(field.name) + own);
  }
  if (!field.placement.empty() && index.size() == field.shape.size()) {
    const auto holds = [&](const Patch& patch) { return patch.local.Holds(index); };
    const char* outside = field.placement.blocking ? "padding" : "outside the global array";
    others.emplace_back(std::ranges::any_of(PatchesOf(field, true), holds)
                            ? "global cell " + IndexText(GlobalIndex(field, index))
                            : outside);
  }
  return IndexText(index) + (others.empty() ? "" : ", which is " + Join(others, " and "));
}

std::string AxisName(const FieldInfo& field, size_t axis) {
  if (!field.axes.empty() && !field.axes[axis].empty()) return Printable(field.axes[axis]);
  return field.shape.size() <= 3 ? std::string(1, "ijk"[axis]) : "axis" + std::to_string(axis);
}

double Summary::Scale(ElementType type) const {
  return std::max(std::abs(Min(type).Real()), std::abs(Max(type).Real()));
}

uint64_t Summary::OrdinaryCells(const FieldInfo& field) const {
  uint64_t cells = field.cells() - fill_cells;
  for (const SpecialCells& kind : special) cells -= kind.count;
  return cells;
}

SummaryBuilder::Scanned SummaryBuilder::Scan(const std::byte* data, size_t size) const {
  // The census comes first: it draws on memory faster than the hash, which then reads the cache.
  const CellCensus census = Summarize(field_.type, data, size / SizeOf(field_.type), field_.fill);
  return {HashBytes(data, size), census};
}

Hash SummaryBuilder::Add(const std::byte* data, size_t size, const Scanned& scanned) {
  hashes_.push_back(scanned.hash);
  const uint64_t cells = size / SizeOf(field_.type);
  const CellCensus& census = scanned.census;
  for (const Special kind : {kNan, kPositiveInf, kNegativeInf}) {
    if (census.special[kind] > 0) LocateFirst(kind, data, cells);
  }
  census_.Merge(census);
  cells_seen_ += cells;
  return hashes_.back();
}

void SummaryBuilder::AddWhole(std::span<const Hash> hashes, const CellCensus& census,
                              const std::array<uint64_t, kSpecialKinds>& first) {
  hashes_.insert(hashes_.end(), hashes.begin(), hashes.end());
  for (size_t kind = 0; kind < kSpecialKinds; ++kind) {
    if (census.special[kind] > 0)
      first_[kind] = std::min(first[kind], first_[kind].value_or(first[kind]));
  }
  census_.Merge(census);
  cells_seen_ += hashes.size() * kChunkBytes / SizeOf(field_.type);
}

// Along a stored line the row-major position only grows, so a line is searched just as far as it
// could beat the best cell so far.
void SummaryBuilder::LocateFirst(Special kind, const std::byte* data, uint64_t cells) {
  std::optional<uint64_t>& best = first_[kind];
  const Shape& shape = field_.shape;
  if (shape.empty()) best = 0;
  if (best && (shape.empty() || field_.order == Order::kRowMajor)) return;

  const size_t size = SizeOf(field_.type);
  const size_t axis = NthFastestAxis(0, shape.size(), field_.order);
  const Shape row_major = DenseStrides(shape, Order::kRowMajor);
  Index index = Unravel(cells_seen_, shape, field_.order);
  for (uint64_t start = 0; start < cells;) {
    const uint64_t length =
        std::min(cells - start, static_cast<uint64_t>(shape[axis] - index[axis]));
    auto position = static_cast<uint64_t>(Offset(index, row_major));
    for (uint64_t i = 0; i < length && (!best || position < *best); ++i) {
      if (Classify(Value::Load(field_.type, data + ((start + i) * size))) == kind) best = position;
      position += static_cast<uint64_t>(row_major[axis]);
    }
    start += length;
    index[axis] = shape[axis] - 1;
    Advance(index, shape, field_.order);
  }
}

Summary SummaryBuilder::Finish() {
  Summary summary;
  summary.hash = HashBytes(hashes_.data(), hashes_.size() * sizeof(Hash));
  if (census_.ordinary > 0) {
    std::memcpy(&summary.min_bits, census_.min.bytes.data(), sizeof summary.min_bits);
    std::memcpy(&summary.max_bits, census_.max.bytes.data(), sizeof summary.max_bits);
  }
  summary.fill_cells = census_.fill;
  for (size_t kind = 0; kind < kSpecialKinds; ++kind) {
    summary.special[kind] = {census_.special[kind], first_[kind].value_or(0)};
  }
  return summary;
}

}  // namespace stagescope
