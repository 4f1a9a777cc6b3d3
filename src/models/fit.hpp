#pragma once

#include <optional>
#include <vector>

#include "trace/view.hpp"

// How an array of the reference lies in one of the port, and how alike the two then are.
namespace stagescope::models {

struct Fit {
  struct Window {
    size_t axis = 0;
    int64_t start = 0;

    bool operator==(const Window&) const = default;
  };
  Shape shape;                   // The port's.
  std::optional<Window> window;  // If the port works in pieces.
  std::vector<size_t> axes;      // For Permuted; empty if the order of the cells is the same.

  bool operator==(const Fit&) const = default;
  // Apart from those of extent 1.
  [[nodiscard]] bool KeepsAxesOf(Shape reference) const;
  // `whole` is dense and row-major.
  [[nodiscard]] ArrayView Of(const ArrayView& whole) const;
};

// The same cells in the same order, and each order of axes that gives the port's shape. The
// likeliest is first.
std::vector<Fit> FitsBetween(const Shape& reference, const Shape& port);

// Each of `pieces` as a window of `whole`, if they follow each other along one axis, or each holds
// the one before. Else none.
std::vector<Fit> FitsOfPieces(const Shape& whole, const std::vector<Shape>& pieces);

// Some cells, at places that depend only on how many there are.
using Sample = std::vector<float>;
Sample SampleOf(const ArrayView& view);
// The mean relative difference: 0 if they are equal, and about 0.7 if they are unrelated.
double Distance(const Sample& first, const Sample& second);

}  // namespace stagescope::models
