#include "models/fit.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "models/pass.hpp"

namespace stagescope::models {

ArrayView Fit::Of(const ArrayView& whole) const {
  if (window) return whole.Sliced(window->axis, window->start, shape[window->axis]);
  if (!axes.empty()) return whole.Permuted(axes).WithUnitAxes(shape);
  return {whole.reader, whole.type, shape, DenseStrides(shape, Order::kRowMajor), whole.offset};
}

bool Fit::KeepsAxesOf(Shape reference) const {
  Shape own = shape;
  std::erase(own, 1);
  std::erase(reference, 1);
  return axes.empty() && own == reference;
}

std::vector<Fit> FitsBetween(const Shape& reference, const Shape& port) {
  constexpr size_t kMostAxes = 5;
  if (CellCount(reference) != CellCount(port)) return {};
  std::vector<Fit> fits = {{port}};
  Shape wanted = port;
  std::erase(wanted, 1);
  std::vector<size_t> axes(reference.size());
  std::iota(axes.begin(), axes.end(), 0);
  const auto units =
      std::ranges::stable_partition(axes, [&](size_t axis) { return reference[axis] != 1; });
  const std::span moving(axes.begin(), units.begin());
  if (moving.size() != wanted.size() || wanted.size() > kMostAxes) return fits;
  while (std::ranges::next_permutation(moving).found) {
    if (std::ranges::equal(moving, wanted, {}, [&](size_t axis) { return reference[axis]; }))
      fits.push_back({.shape = port, .axes = axes});
  }
  if (!std::ranges::equal(moving, wanted, {}, [&](size_t axis) { return reference[axis]; }))
    std::ranges::rotate(fits, fits.begin() + 1);
  return fits;
}

std::vector<Fit> FitsOfPieces(const Shape& whole, const std::vector<Shape>& pieces) {
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    std::vector<Fit> fits;
    int64_t total = 0;
    bool grows = true;
    for (const Shape& piece : pieces) {
      Shape widened = piece;
      if (piece.size() == whole.size()) widened[axis] = whole[axis];
      if (widened != whole) break;
      grows = grows && (fits.empty() || piece[axis] > fits.back().shape[axis]);
      fits.push_back({piece, Fit::Window{axis, total}});
      total += piece[axis];
    }
    if (fits.size() < pieces.size()) continue;
    if (total == whole[axis]) return fits;
    if (!grows || pieces.back() != whole) continue;
    for (Fit& fit : fits) fit.window = Fit::Window{axis, 0};
    return fits;
  }
  return {};
}

Sample SampleOf(const ArrayView& view) {
  constexpr uint64_t kCells = 256;
  constexpr uint64_t kLargePrime = 2'654'435'761;
  const uint64_t cells = view.cells();
  const auto size = static_cast<int64_t>(SizeOf(view.type));
  Sample sample(std::min(cells, kCells));
  for (uint64_t i = 0; i < sample.size(); ++i) {
    uint64_t rest = cells <= kCells ? i : (i + 1) * (i + 1) * kLargePrime % cells;
    int64_t offset = 0;
    for (size_t axis = view.shape.size(); axis-- > 0;) {
      const auto extent = static_cast<uint64_t>(view.shape[axis]);
      offset += static_cast<int64_t>(rest % extent) * view.strides[axis];
      rest /= extent;
    }
    const double number = Value::Load(view.type, BytesOf(view) + (offset * size)).Real();
    sample[i] = std::isnan(number) ? 0 : static_cast<float>(std::clamp(number, -1e30, 1e30));
  }
  return sample;
}

double Distance(const Sample& first, const Sample& second) {
  float sum = 0;
  float count = 0;
#pragma omp simd reduction(+ : sum, count)
  for (size_t i = 0; i < first.size(); ++i) {
    const float size = std::abs(first[i]) + std::abs(second[i]);
    sum += std::abs(first[i] - second[i]) / (size + FLT_MIN);
    count += size > 0 ? 1.0F : 0.0F;
  }
  return count == 0 ? 0 : sum / count;
}

}  // namespace stagescope::models
