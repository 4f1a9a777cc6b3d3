// Filters RGBA images: `pipeline SIDE [serial|threads] [FRAMES]`.
//
//   stagescope run -o image.trace --level time -- ./pipeline 1024
//   stagescope profile image.trace
//   stagescope sweep side=8,16,...,2048 way=serial,threads -- ./pipeline {side} {way}
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <stagescope/stagescope.hpp>
#include <string_view>
#include <thread>
#include <vector>

#include "filters.hpp"

namespace {

using image::Pixel;

struct Image {
  explicit Image(size_t length) : side(length), pixels(length * length) {}

  [[nodiscard]] float* channels() { return &pixels.front().red; }

  size_t side;
  std::vector<Pixel> pixels;
};

// Threads cost tens of microseconds to start, which only a large image repays.
template <class Filter>
void Apply(const char* name, Filter filter, Image& from, Image& to, size_t threads) {
  stagescope::Stage stage(name);
  const size_t count = from.pixels.size();
  stage.declare(STAGESCOPE_COMPUTE, 2 * count * sizeof(Pixel));
  stage.input("image", from.channels(), {from.side, from.side, 4});
  stage.output("image", to.channels(), {to.side, to.side, 4});
  const auto share = [&](size_t thread) {
    for (size_t i = count * thread / threads; i < count * (thread + 1) / threads; ++i) {
      to.pixels[i] = filter(from.pixels[i]);
    }
  };
  std::vector<std::jthread> workers;
  for (size_t thread = 1; thread < threads; ++thread) workers.emplace_back(share, thread);
  share(0);
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<const char*> words(argv + 1, argv + argc);
  const long side = words.empty() ? 0 : std::strtol(words[0], nullptr, 10);
  const std::string_view way = words.size() > 1 ? words[1] : "serial";
  const long frames = words.size() > 2 ? std::strtol(words[2], nullptr, 10) : 10;
  if (side < 1 || side > 16384 || frames < 1 || (way != "serial" && way != "threads")) {
    (void)std::fputs("usage: pipeline SIDE [serial|threads] [FRAMES]\n", stderr);
    return 2;
  }
  const size_t threads = way == "serial" ? 1 : std::max(std::thread::hardware_concurrency(), 2U);

  Image source(static_cast<size_t>(side));
  Image first = source;
  Image second = source;
  for (size_t i = 0; i < source.pixels.size(); ++i) {
    source.pixels[i] = image::TestPattern(i, source.side);
  }
  for (long frame = 0; frame < frames; ++frame) {
    const stagescope::Stage stage("frame", {{"step", frame}});
    Apply("add", image::Add{0.25F}, source, first, threads);
    Apply("subtract", image::Subtract{0.125F}, first, second, threads);
    Apply("multiply", image::Multiply{0.75F}, second, first, threads);
    Apply("monochrome", image::Monochrome{}, first, second, threads);
  }
  std::printf("the last pixel is %g\n", static_cast<double>(second.pixels.back().red));
}
