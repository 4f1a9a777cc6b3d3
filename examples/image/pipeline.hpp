// The ways to run the pipeline. Each has the same stages and fields, so that `diff` compares them.
#pragma once

#include <vector>

#include "filters.hpp"

namespace image {

struct Image {
  explicit Image(size_t length) : side(length), pixels(length * length) {}

  [[nodiscard]] const float* channels() const { return &pixels.front().red; }
  [[nodiscard]] size_t bytes() const { return pixels.size() * sizeof(Pixel); }

  size_t side;
  std::vector<Pixel> pixels;
};

inline constexpr Add kAdd{0.25F};
inline constexpr Subtract kSubtract{0.125F};
inline constexpr Multiply kMultiply{0.75F};

void RunWithOpenCl(const Image& source, Image& result, long frames);
void RunWithCuda(const Image& source, Image& result, long frames);

}  // namespace image
