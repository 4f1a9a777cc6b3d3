// Filters RGBA images: `pipeline SIDE [serial|threads|opencl|cuda] [FRAMES]`.
//
//   stagescope run -o image.trace --level time -- ./pipeline 1024
//   stagescope profile image.trace
//   stagescope sweep side=8,16,...,4096 way=serial,opencl -- ./pipeline {side} {way}
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <stagescope/stagescope.hpp>
#include <string>
#include <thread>
#include <vector>

#include "pipeline.hpp"

namespace {

using image::Image;

// Threads cost tens of microseconds to start, which only a large image repays.
template <class Filter>
void Apply(const char* name, Filter filter, const Image& from, Image& to, size_t threads) {
  stagescope::Stage stage(name);
  const size_t count = from.pixels.size();
  stage.declare(STAGESCOPE_COMPUTE, 2 * from.bytes());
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

void RunOnThreads(const Image& source, Image& result, long frames, size_t threads) {
  Image between = source;
  for (long frame = 0; frame < frames; ++frame) {
    const stagescope::Stage stage("frame", {{"step", frame}});
    Apply("add", image::kAdd, source, between, threads);
    Apply("subtract", image::kSubtract, between, result, threads);
    Apply("multiply", image::kMultiply, result, between, threads);
    Apply("monochrome", image::Monochrome{}, between, result, threads);
  }
}

void RunSerially(const Image& source, Image& result, long frames) {
  RunOnThreads(source, result, frames, 1);
}

void RunWithThreads(const Image& source, Image& result, long frames) {
  RunOnThreads(source, result, frames, std::max(std::thread::hardware_concurrency(), 2U));
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(const Image&, Image&, long)> ways = {
      {"serial", RunSerially},
      {"threads", RunWithThreads},
#ifdef WITH_OPENCL
      {"opencl", image::RunWithOpenCl},
#endif
#ifdef WITH_CUDA
      {"cuda", image::RunWithCuda},
#endif
  };
  const std::vector<const char*> words(argv + 1, argv + argc);
  const long side = words.empty() ? 0 : std::strtol(words[0], nullptr, 10);
  const auto way = ways.find(words.size() > 1 ? words[1] : "serial");
  const long frames = words.size() > 2 ? std::strtol(words[2], nullptr, 10) : 10;
  if (side < 1 || side > 16384 || frames < 1 || way == ways.end()) {
    (void)std::fputs("usage: pipeline SIDE [WAY] [FRAMES]\nThe ways in this build:", stderr);
    for (const auto& [name, run] : ways) (void)std::fprintf(stderr, " %s", name.c_str());
    (void)std::fputs("\n", stderr);
    return 2;
  }

  Image source(static_cast<size_t>(side));
  Image result = source;
  for (size_t i = 0; i < source.pixels.size(); ++i) {
    source.pixels[i] = image::TestPattern(i, source.side);
  }
  way->second(source, result, frames);
  std::printf("the last pixel is %g\n", static_cast<double>(result.pixels.back().red));
}
