#include "match/mapped_fields.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"
#include "trace/owned_array.hpp"

namespace stagescope {
namespace {

Shape ResolveReshape(Shape wanted, const Shape& from) {
  const auto free_axis = std::ranges::find(wanted, -1);
  const Shape given = wanted;
  if (free_axis != wanted.end()) *free_axis = 1;
  const auto known = CheckedByteCount(wanted, 1);
  if (known > 0 && free_axis != wanted.end()) {
    *free_axis = static_cast<int64_t>(CellCount(from) / *known);
  }
  if (!known || CellCount(wanted) != CellCount(from)) {
    throw Error("its shape " + IndexText(from) + " cannot be reshaped to " + IndexText(given));
  }
  return wanted;
}

// A view with no reader is reshaped too, which gives the shape alone.
ArrayView Reshaped(ArrayView view, const FieldRule& rule) {
  if (rule.slice.size() > view.shape.size()) {
    throw Error("'slice' has more entries than its shape " + IndexText(view.shape));
  }
  for (size_t axis = rule.slice.size(); axis-- > 0;) {
    const Slice slice = rule.slice[axis].Within(view.shape[axis]);
    view = view.Sliced(axis, slice.start, slice.count, slice.step);
    if (slice.is_range) continue;
    view.shape.erase(view.shape.begin() + static_cast<ptrdiff_t>(axis));
    view.strides.erase(view.strides.begin() + static_cast<ptrdiff_t>(axis));
  }
  if (!rule.permute.empty()) {
    if (rule.permute.size() != view.shape.size()) {
      throw Error("'permute' needs an entry for each axis of its shape " + IndexText(view.shape));
    }
    view = view.Permuted(rule.permute);
  }
  if (!rule.reshape) return view;
  if (view.reader && !IsDense(view.shape, view.strides, Order::kRowMajor)) {
    // Strides cannot express this reshape.
    const auto gathered = std::make_shared<OwnedArray>(view.cells() * SizeOf(view.type));
    view.CopyTo(gathered->data(), Order::kRowMajor);
    view.reader = gathered;
    view.offset = 0;
  }
  view.shape = ResolveReshape(*rule.reshape, view.shape);
  view.strides = DenseStrides(view.shape, Order::kRowMajor);
  return view;
}

bool Reshapes(const FieldRule& rule) {
  return !rule.slice.empty() || !rule.permute.empty() || rule.reshape;
}

// The variable around a found field turns with it.
void PermuteBox(const std::vector<size_t>& axes, FieldInfo& field) {
  Found& found = *field.found;
  if (found.whole.size() != axes.size() || found.whole.front() == Found::kAnyRows) return;
  const Index start = Unravel(static_cast<uint64_t>(found.first), found.whole, field.order);
  found.whole = Transformed(axes, [&](size_t axis) { return found.whole[axis]; });
  found.first = Offset(Transformed(axes, [&](size_t axis) { return start[axis]; }),
                       DenseStrides(found.whole, field.order));
}

void Apply(const FieldRule& rule, bool is_noise, FieldInfo& field) {
  if (!rule.run.empty()) field.name = rule.run;
  if (Reshapes(rule)) {
    if (field.found && rule.slice.empty() && !rule.reshape) PermuteBox(rule.permute, field);
    const Halo halo = std::exchange(field.halo, {});
    if (rule.slice.empty() && !rule.reshape && rule.permute.size() == halo.size()) {
      for (const size_t axis : rule.permute) field.halo.push_back(halo[axis]);
    }
    field.shape =
        Reshaped({.shape = field.shape, .strides = Shape(field.shape.size())}, rule).shape;
    field.strides.clear();
    field.axes.clear();
    field.lower_bounds.clear();
  }
  Pad(rule.padding, field);
  if (!rule.halo.empty()) {
    field.halo = rule.halo.size() == 1 ? Halo(field.shape.size(), rule.halo[0]) : rule.halo;
  }
  if (!rule.run_slice.empty()) field.terms.run_slice = rule.run_slice;
  if (is_noise) return;
  if (rule.fill) field.fill = Value::Nearest(field.type, *rule.fill);
  if (rule.fill && !field.fill) throw Error("its type cannot hold the fill value");
  if (rule.tolerance) field.terms.tolerance = rule.tolerance;
  if (!rule.convention.empty()) field.terms.convention = rule.convention;
  if (rule.convention.axis >= field.shape.size())
    throw Error("'axis' is not an axis of its shape " + IndexText(field.shape));
  if (const auto fault = field.Fault()) throw Error(*fault);
}

bool Covers(const FieldRule& rule, const std::string& path, const std::string& name) {
  return GlobMatches(rule.reference, name) && rule.CoversStage(path);
}

}  // namespace

Respeller::Respeller(const std::vector<std::string>& reference,
                     const std::vector<std::string>& run) {
  std::map<std::string, std::array<std::set<std::string>, 2>> by_letters;
  for (const std::string& name : reference) by_letters[Lowercase(name)][0].insert(name);
  for (const std::string& name : run) by_letters[Lowercase(name)][1].insert(name);
  for (const auto& [letters, sides] : by_letters) {
    // Where a program has both `t` and `T`, the case is what tells them apart.
    if (sides[0].size() == 1 && sides[1].size() == 1 && sides[0] != sides[1]) {
      spellings_[*sides[0].begin()] = *sides[1].begin();
    }
  }
}

uint32_t MappedFields::MapField(Trace& mapped, const std::string& path, const FieldInfo& original,
                                bool optional) {
  FieldInfo field = original;
  field.name = respell_(field.name);
  field.terms.optional = optional;
  std::vector<const FieldRule*> reshapings;
  for (size_t i = 0; i < rules_.size(); ++i) {
    const FieldRule& rule = rules_[i];
    if (!Covers(rule, path, original.name) &&
        (!rule.run.empty() || !Covers(rule, path, field.name))) {
      continue;
    }
    used_[i] = true;
    if (rule.ignore) return kNone;
    try {
      Apply(rule, source_->RecordedWith(kNoiseOption), field);
    } catch (const Error& error) {
      throw Error(rule.where + ": this rule does not fit field " + Quoted(original.name) + " of " +
                  Quoted(path) + ": " + error.what() + ". Correct it, or narrow it with 'stage'");
    }
    if (Reshapes(rule)) reshapings.push_back(&rule);
  }
  reshapings_.push_back(std::move(reshapings));
  return mapped.AddField(std::move(field));
}

void MappedFields::Add(Trace& mapped, CallId call, CaptureId source, bool optional) {
  Capture capture = source_->captures()[source];
  const auto [entry, is_new] =
      known_.try_emplace({mapped.calls()[call].stage, capture.field, optional});
  if (is_new) {
    entry->second = MapField(mapped, mapped.PathOf(call), source_->FieldOf(source), optional);
  }
  if (entry->second == kNone) return;
  capture.call = call;
  capture.field = entry->second;
  capture.locator = source;
  const FieldInfo& field = mapped.fields()[capture.field];
  const auto& reshapings = reshapings_[capture.field];
  if (!reshapings.empty() || field.fill != source_->FieldOf(source).fill) {
    if (!capture.has_values) {
      throw Error(Quoted(source_->path) +
                  " keeps only summaries, and the mapping needs the values of " +
                  Quoted(field.name) + ". Record it with --level full");
    }
    capture.has_summary = false;
  }
  mapped.AddCapture(capture);
}

void MappedFields::RequireAllUsed(const Trace& mapped, const Trace* run) const {
  for (size_t i = 0; i < rules_.size(); ++i) {
    const FieldRule& rule = rules_[i];
    // Without the run at hand, an ignored name may be one that only the run has.
    if (used_[i] || (rule.ignore && run == nullptr)) continue;
    std::vector<std::string> names = source_->FieldNames();
    if (rule.ignore) std::ranges::move(run->FieldNames(), std::back_inserter(names));
    const bool name_exists = std::ranges::any_of(
        names, [&](const auto& name) { return GlobMatches(rule.reference, name); });
    if (name_exists && rule.ignore) continue;
    if (!name_exists) {
      throw Error(rule.where + ": the reference has no field " + Quoted(rule.reference) + "; " +
                  DescribeNearest(rule.reference, names));
    }
    throw Error(rule.where + ": no stage " + Quoted(rule.stage) + " has the field " +
                Quoted(rule.reference) + "; 'stage' is the path in the run; " +
                DescribeNearest(rule.stage, mapped.stages()));
  }
}

CaptureDetails MappedFields::Describe(const Capture& capture) const {
  CaptureDetails details = source_->DetailsOf(static_cast<CaptureId>(capture.locator));
  for (const FieldRule* rule : reshapings_[capture.field])
    details.summary.hash.high += 1 + static_cast<uint64_t>(rule - rules_.data());
  return details;
}

std::shared_ptr<const ArrayReader> MappedFields::Open(const Trace& /*trace*/,
                                                      const Capture& capture) const {
  return source_->store->Open(*source_, source_->captures()[capture.locator]);
}

ArrayView MappedFields::View(const Trace& /*trace*/, const Capture& capture) const {
  ArrayView view = ArrayView::Of(*source_, static_cast<CaptureId>(capture.locator));
  for (const FieldRule* rule : reshapings_[capture.field]) view = Reshaped(std::move(view), *rule);
  return view;
}

}  // namespace stagescope
