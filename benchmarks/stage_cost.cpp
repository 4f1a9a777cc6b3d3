// Prints the nanoseconds that each of COUNT rounds of a loop takes, and the peak memory in MB:
// `stage_cost counter|plain|meta COUNT`.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <stagescope/stagescope.hpp>
#include <string>
#include <string_view>

namespace {

// The compiler must keep the loop, and load the recorder's flag again in each round.
void Work() { asm volatile("" ::: "memory"); }

void ReadCounter() {
#if defined(__x86_64__)
  asm volatile("" ::"r"(__builtin_ia32_rdtsc()));
#else
  asm volatile("" ::"r"(std::chrono::steady_clock::now().time_since_epoch().count()));
#endif
}

// getrusage would count the process that started this one too.
double PeakMegabytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  double kilobytes = 0;
  status >> kilobytes;
  return kilobytes / 1000;
}

template <class Round>
void Time(int64_t count, Round round) {
  const auto start = std::chrono::steady_clock::now();
  for (int64_t step = 0; step < count; ++step) round(step);
  const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
  std::printf("%.3f %.1f\n", taken.count() / static_cast<double>(count), PeakMegabytes());
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::string_view what = argv[1];
  const int64_t count = std::strtoll(argv[2], nullptr, 10);
  const stagescope::Stage outer("model");
  if (what == "counter") {
    Time(count, [](int64_t) {
      ReadCounter();
      Work();
      ReadCounter();
    });
  } else if (what == "meta") {
    Time(count, [](int64_t step) {
      const stagescope::Stage stage("advect", {{"step", step}});
      Work();
    });
  } else {
    Time(count, [](int64_t) {
      const stagescope::Stage stage("advect");
      Work();
    });
  }
}
