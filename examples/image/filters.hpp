// The filters of the image pipeline, one pixel at a time. Each leaves alpha as it is.
#pragma once

#include <cstddef>

#ifdef __CUDACC__
#define ON_ANY_DEVICE __host__ __device__
#else
#define ON_ANY_DEVICE
#endif

namespace image {

struct alignas(16) Pixel {
  float red;
  float green;
  float blue;
  float alpha;
};

inline Pixel TestPattern(size_t position, size_t side) {
  const auto share = [side](size_t part) {
    return static_cast<float>(part) / static_cast<float>(side);
  };
  const size_t row = position / side;
  const size_t column = position % side;
  return {share(column), share(row), share((row * column) % side), 1};
}

struct Add {
  float value;
  ON_ANY_DEVICE Pixel operator()(Pixel p) const {
    return {p.red + value, p.green + value, p.blue + value, p.alpha};
  }
};

struct Subtract {
  float value;
  ON_ANY_DEVICE Pixel operator()(Pixel p) const {
    return {p.red - value, p.green - value, p.blue - value, p.alpha};
  }
};

struct Multiply {
  float value;
  ON_ANY_DEVICE Pixel operator()(Pixel p) const {
    return {p.red * value, p.green * value, p.blue * value, p.alpha};
  }
};

// The luma of Rec. 601.
struct Monochrome {
  ON_ANY_DEVICE Pixel operator()(Pixel p) const {
    const float luma = (0.299F * p.red) + (0.587F * p.green) + (0.114F * p.blue);
    return {luma, luma, luma, p.alpha};
  }
};

}  // namespace image
