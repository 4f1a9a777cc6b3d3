#include "compare/conventions.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <ranges>

#include "base/error.hpp"
#include "base/text.hpp"
#include "trace/owned_array.hpp"

namespace stagescope {
namespace {

using Complex = std::complex<double>;

bool IsNumber(Complex value) { return std::isfinite(value.real()) && std::isfinite(value.imag()); }

std::pair<ArrayView, std::byte*> Owned(const ArrayView& like) {
  const auto cells = std::make_shared<OwnedArray>(like.cells() * SizeOf(like.type));
  return {{cells, like.type, like.shape, DenseStrides(like.shape, Order::kRowMajor)},
          cells->data()};
}

ArrayView WithFirstAxis(const ArrayView& view, size_t axis) {
  std::vector<size_t> axes(view.shape.size());
  std::iota(axes.begin(), axes.end(), size_t{0});
  std::swap(axes[0], axes[axis]);
  return view.Permuted(axes);
}

std::vector<size_t> SortedRecords(const std::vector<ArrayView>& keys, size_t axis) {
  std::vector<size_t> order;
  for (const ArrayView& key : keys | std::views::reverse) {
    const ArrayView records = WithFirstAxis(key, key.shape.size() == 1 ? 0 : axis);
    const auto count = static_cast<size_t>(records.shape[0]);
    while (order.size() < count) order.push_back(order.size());
    if (records.cells() == 0) continue;
    // Long doubles tell all 64-bit integers apart.
    std::vector<long double> numbers;
    records.Stream(Order::kRowMajor, [&](std::span<const std::byte> bytes) {
      for (size_t at = 0; at < bytes.size(); at += SizeOf(key.type)) {
        const Value value = Value::Load(key.type, &bytes[at]);
        numbers.push_back(IsFloating(key.type) ? value.Real()
                                               : static_cast<long double>(value.Integer()));
        if (std::isnan(numbers.back())) numbers.back() = HUGE_VALL;
      }
    });
    const size_t width = numbers.size() / count;
    std::ranges::stable_sort(order, std::ranges::lexicographical_compare, [&](size_t record) {
      return std::span(numbers).subspan(record * width, width);
    });
  }
  return order;
}

// An output of that name if `pair` is one, and else an input.
ArrayPair KeyNamed(const FieldPair& pair, const std::string& name) {
  const auto find = [&](const Trace& trace, CaptureId beside) {
    CaptureId found = kNone;
    for (const CaptureId id : trace.CapturesOf(trace.CallOf(beside))) {
      if (trace.FieldOf(id).name == name &&
          (found == kNone || trace.SideOf(id) == trace.SideOf(beside)))
        found = id;
    }
    return found;
  };
  const FieldPair key{pair.reference_trace, pair.run_trace,
                      find(*pair.reference_trace, pair.reference), find(*pair.run_trace, pair.run)};
  const Shape shape = pair.RunShape();
  const size_t axis = pair.reference_field().terms.convention.axis.value_or(0);
  const auto fits = [&](const Shape& own) {
    return own.size() == 1 ? own[0] == shape[axis] : own.size() > axis && own[axis] == shape[axis];
  };
  if (key.reference == kNone || key.run == kNone || !key.ShapesAgree() || !fits(key.RunShape())) {
    throw Error("the mapping sorts " + Quoted(pair.run_field().name) + " of " +
                Quoted(pair.run_trace->PathOf(pair.run_capture().call)) + " by " + Quoted(name) +
                ", but that call has no such field with a value for each of its " +
                std::to_string(shape[axis]) +
                " records. Mark it there, or narrow the rule with 'stage'");
  }
  return ArrayPair::AsStored(key);
}

}  // namespace

std::vector<Complex> AllValues(const ArrayView& view, const std::optional<Value>& fill) {
  std::vector<Complex> values;
  values.reserve(view.cells());
  view.Stream(Order::kRowMajor, [&](std::span<const std::byte> bytes) {
    for (size_t at = 0; at < bytes.size(); at += SizeOf(view.type)) {
      const Value value = Value::Load(view.type, &bytes[at]);
      values.emplace_back(value == fill ? NAN : value.Real(), value.Imaginary());
    }
  });
  return values;
}

std::vector<size_t> MatchRecords(std::span<const ArrayPair> keys, size_t axis) {
  std::array<std::vector<ArrayView>, 2> sides;
  for (const ArrayPair& key : keys) {
    sides[0].push_back(key.reference);
    sides[1].push_back(key.run);
  }
  const std::vector<size_t> theirs = SortedRecords(sides[0], axis);
  const std::vector<size_t> own = SortedRecords(sides[1], axis);
  std::vector<size_t> records(own.size());
  for (size_t i = 0; i < own.size(); ++i) records[own[i]] = theirs[i];
  return records;
}

ArrayView WithRecords(const ArrayView& view, size_t axis, std::span<const size_t> records) {
  if (view.cells() == 0) return view;
  const ArrayView by_record = WithFirstAxis(view, axis);
  const auto [copy, from] = Owned(by_record);
  const auto [moved, to] = Owned(by_record);
  by_record.CopyTo(from, Order::kRowMajor);
  const size_t bytes = view.cells() / records.size() * SizeOf(view.type);
  for (size_t i = 0; i < records.size(); ++i)
    std::memcpy(to + (i * bytes), from + (records[i] * bytes), bytes);
  return WithFirstAxis(moved, axis);
}

ArrayView InRunOrder(const FieldPair& pair, ArrayView view) {
  const Convention& convention = pair.reference_field().terms.convention;
  if (convention.sort_by.empty() || view.shape.empty()) return view;
  std::vector<ArrayPair> keys;
  keys.reserve(convention.sort_by.size());
  for (const std::string& name : convention.sort_by) keys.push_back(KeyNamed(pair, name));
  const size_t axis = convention.axis.value_or(0);
  return WithRecords(view, axis, MatchRecords(keys, axis));
}

ArrayView InRunConvention(const ArrayPair& arrays, const Convention& convention) {
  using enum Convention::UpTo;
  const ArrayView& view = arrays.reference;
  if ((convention.period == 0 && convention.up_to == kNothing) || view.cells() == 0) return view;
  const std::vector<Complex> theirs = AllValues(view, arrays.format.reference_fill);
  const std::vector<Complex> own = AllValues(arrays.run, arrays.format.run_fill);
  const auto layers = static_cast<size_t>(convention.axis ? view.shape[*convention.axis] : 1);
  const auto stride = static_cast<size_t>(
      convention.axis ? DenseStrides(view.shape, Order::kRowMajor)[*convention.axis] : 1);
  // For each layer, the mean difference, or the product with the conjugate.
  std::vector<Complex> means(layers);
  std::vector<double> counts(layers);
  for (size_t i = 0; i < own.size(); ++i) {
    if (!IsNumber(own[i]) || !IsNumber(theirs[i])) continue;
    const size_t layer = i / stride % layers;
    const Complex term =
        convention.up_to == kSign ? own[i] * std::conj(theirs[i]) : own[i] - theirs[i];
    means[layer] += (term - means[layer]) / ++counts[layer];
  }
  const auto [result, cells] = Owned(view);
  view.CopyTo(cells, Order::kRowMajor);
  const ElementType part = ComponentType(view.type);
  for (size_t i = 0; i < own.size(); ++i) {
    if (!IsNumber(own[i]) || !IsNumber(theirs[i])) continue;
    const Complex mean = means[i / stride % layers];
    Complex value = theirs[i];
    if (convention.up_to == kSign && mean != 0.0) value *= mean / std::abs(mean);
    if (convention.up_to == kConstant) value += mean;
    if (convention.period > 0)
      value += convention.period * std::round((own[i] - value).real() / convention.period);
    const std::array parts = {value.real(), value.imag()};
    for (size_t j = 0; value != theirs[i] && j < ComponentCount(view.type); ++j) {
      const auto nearest = Value::Nearest(part, IsFloating(part) ? parts[j] : std::round(parts[j]));
      if (nearest) {
        std::memcpy(cells + (i * SizeOf(view.type)) + (j * SizeOf(part)), nearest->bytes.data(),
                    SizeOf(part));
      }
    }
  }
  return result;
}

}  // namespace stagescope
