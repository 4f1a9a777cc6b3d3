// Finds the edges in some frames of a film. It has no marks, and one stage that is needlessly slow.
#include <cmath>
#include <cstdio>
#include <vector>

namespace {

constexpr size_t kSide = 1024;
using Image = std::vector<float>;

void Load(size_t frame, Image& image) {
  for (size_t i = 0; i < image.size(); ++i) image[i] = static_cast<float>((i + frame) * 7 % 256);
}

void BlurAcross(const Image& in, Image& out) {
  for (size_t i = 1; i + 1 < in.size(); ++i) out[i] = (in[i - 1] + in[i] + in[i + 1]) / 3;
}

void BlurDown(const Image& in, Image& out) {
  for (size_t x = 0; x < kSide; ++x) {
    for (size_t y = 1; y + 1 < kSide; ++y) {
      const size_t i = (y * kSide) + x;
      out[i] = (in[i - kSide] + in[i] + in[i + kSide]) / 3;
    }
  }
}

size_t CountEdges(const Image& image, const Image& blurred) {
  size_t count = 0;
  for (size_t i = 0; i < image.size(); ++i) count += std::abs(image[i] - blurred[i]) > 40 ? 1 : 0;
  return count;
}

}  // namespace

int main() {
  Image image(kSide * kSide);
  Image across(image.size());
  Image blurred(image.size());
  size_t edges = 0;
  for (size_t frame = 0; frame < 20; ++frame) {
    Load(frame, image);
    BlurAcross(image, across);
    BlurDown(across, blurred);
    edges += CountEdges(image, blurred);
  }
  std::printf("%zu edges\n", edges);
}
