#include "match/axes.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/text.hpp"

namespace stagescope {
namespace {

bool ShareAxisNames(const FieldInfo& first, const FieldInfo& second) {
  const std::set<std::string> names(first.axes.begin(), first.axes.end());
  return !names.empty() && names.size() == first.axes.size() &&
         std::ranges::is_permutation(first.axes, second.axes);
}

bool IsFortranAgainstC(const FieldInfo& first, const FieldInfo& second) {
  return first.from_fortran != second.from_fortran && !(first.found && second.found) &&
         (first.from_fortran ? second : first).order == Order::kRowMajor &&
         first.shape.size() > 1 && !ShareAxisNames(first, second);
}

bool IsReversal(const Permutation& axes) { return std::ranges::is_sorted(axes, std::greater()); }

class PermutedFields : public ArrayStore {
 public:
  PermutedFields(std::shared_ptr<const Trace> source, std::vector<Permutation> by_field)
      : source_(std::move(source)), by_field_(std::move(by_field)) {}

  [[nodiscard]] CaptureDetails Describe(const Capture& capture) const override {
    return source_->store->Describe(capture);
  }
  [[nodiscard]] std::shared_ptr<const ArrayReader> Open(const Trace& /*trace*/,
                                                        const Capture& capture) const override {
    return source_->store->Open(*source_, capture);
  }
  [[nodiscard]] ArrayView View(const Trace& /*trace*/, const Capture& capture) const override {
    return source_->store->View(*source_, capture).Permuted(by_field_[capture.field]);
  }
  std::string Verify(const Trace& /*trace*/, Progress& progress) const override {
    return source_->store->Verify(*source_, progress);
  }

 private:
  std::shared_ptr<const Trace> source_;
  std::vector<Permutation> by_field_;
};

}  // namespace

std::pair<bool, bool> AxisMatcher::Fits(const FieldInfo& reference, const FieldInfo& run) const {
  Shape first = reference.shape;
  Shape second = run.shape;
  if (ignores_unit_axes_) {
    std::erase(first, 1);
    std::erase(second, 1);
  }
  return {first == second, std::equal(first.rbegin(), first.rend(), second.begin(), second.end())};
}

void AxisMatcher::Observe(const FieldInfo& reference, const FieldInfo& run) {
  if (!IsFortranAgainstC(reference, run)) return;
  const auto [straight, reversed] = Fits(reference, run);
  saw_straight_ = saw_straight_ || (straight && !reversed);
  saw_reversed_ = saw_reversed_ || (reversed && !straight);
}

Permutation AxisMatcher::Match(const FieldInfo& reference, const FieldInfo& run) const {
  Permutation axes;
  if (!reference.terms.run_slice.empty()) return axes;
  if (ShareAxisNames(reference, run) && reference.axes != run.axes) {
    for (const std::string& name : run.axes) {
      axes.push_back(
          static_cast<size_t>(std::ranges::find(reference.axes, name) - reference.axes.begin()));
    }
  }
  if (!IsFortranAgainstC(reference, run)) return axes;
  const auto [straight, reversed] = Fits(reference, run);
  // Where other fields fit as they are, a reversed one is a transposition, and may be the bug.
  if (reversed && !saw_straight_ && (!straight || saw_reversed_)) {
    axes.resize(reference.shape.size());
    std::iota(axes.rbegin(), axes.rend(), size_t{0});
  }
  return axes;
}

FieldInfo Permuted(FieldInfo field, const Permutation& axes) {
  const auto permute = [&](auto& list) {
    const auto old = list;
    for (size_t axis = 0; axis < old.size(); ++axis) list[axis] = old[axes[axis]];
  };
  permute(field.shape);
  permute(field.strides);
  permute(field.axes);
  permute(field.lower_bounds);
  permute(field.halo);
  field.placement = {};
  if (IsReversal(axes))
    field.order = field.order == Order::kRowMajor ? Order::kColumnMajor : Order::kRowMajor;
  return field;
}

std::optional<std::pair<Trace, Notice>> AlignAxes(const std::shared_ptr<const Trace>& reference,
                                                  const Trace& run) {
  const auto may_match = [](const Trace& trace) {
    return std::ranges::any_of(trace.fields(), [](const FieldInfo& field) {
      return field.from_fortran || !field.axes.empty();
    });
  };
  if (!may_match(*reference) && !may_match(run)) return std::nullopt;
  std::map<std::string_view, std::map<Shape, const FieldInfo*>> namesakes;
  for (const FieldInfo& field : run.fields()) namesakes[field.name].emplace(field.shape, &field);
  AxisMatcher matcher(reference->pads_shapes || run.pads_shapes);
  for (const FieldInfo& field : reference->fields()) {
    // With several shapes of one name, it is not known which are partners.
    const auto& others = namesakes[field.name];
    if (others.size() == 1) matcher.Observe(field, *others.begin()->second);
  }
  std::vector<Permutation> by_field(reference->fields().size());
  std::set<std::string> changed;
  bool by_name = false;
  for (size_t number = 0; number < by_field.size(); ++number) {
    const FieldInfo& field = reference->fields()[number];
    for (const auto& [shape, other] : namesakes[field.name]) {
      if (by_field[number].empty()) by_field[number] = matcher.Match(field, *other);
      by_name = by_name || (!by_field[number].empty() && ShareAxisNames(field, *other));
    }
    if (!by_field[number].empty()) changed.insert(field.name);
  }
  if (changed.empty()) return std::nullopt;
  Trace aligned = *reference;
  for (size_t number = 0; number < by_field.size(); ++number) {
    if (!by_field[number].empty()) {
      aligned.EditField(static_cast<uint32_t>(number)) =
          Permuted(aligned.fields()[number], by_field[number]);
    }
  }
  for (CaptureId id = 0; id < aligned.captures().size(); ++id) {
    Capture& capture = aligned.EditCapture(id);
    if (by_field[capture.field].empty()) continue;
    // The stored bytes are the same, but the first NaN is another.
    const bool has_specials =
        std::ranges::any_of(reference->DetailsOf(id).summary.special,
                            [](const auto& cells) { return cells.count > 0; });
    if (IsReversal(by_field[capture.field]) && !has_specials) continue;
    if (!capture.has_values) return std::nullopt;
    capture.has_summary = false;
  }
  aligned.joined = nullptr;
  aligned.store = std::make_shared<PermutedFields>(reference, std::move(by_field));
  return std::pair(std::move(aligned),
                   Notice{by_name ? Notice::Kind::kAxesByName : Notice::Kind::kAxesReversed,
                          {*changed.begin()},
                          changed.size()});
}

}  // namespace stagescope
