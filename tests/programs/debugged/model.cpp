// Stages for gdb to stop in: `model [WHAT]`. The tests find lines by their comments.
#include <array>
#include <cfenv>
#include <complex>
#include <cstdio>
#include <cstring>
#include <stagescope/stagescope.hpp>
#include <string>

namespace {

volatile double zero = 0;
std::array<double, 24> u{};
std::array<std::complex<double>, 2> z{};

void Fill(int step) {
  const stagescope::Stage stage("fill");  // entry
  stage.output("u", u.data(), {4, 6}, stagescope::Layout().column_major());
  stage.output("z", z);
  for (size_t i = 0; i < 20; ++i) {
    u.at(i) = 0;  // clears
    asm volatile("" ::: "memory");
    u.at(i) = static_cast<double>((100L * step) + i);  // sets
    asm volatile("" ::: "memory");
  }
  z[1].imag(step);  // imaginary
}

[[gnu::noinline]] double Ratio(double above) {
  return above / zero;  // divides
}

void Divide(int step, const std::string& what) {
  const stagescope::Stage stage("divide");
  if (what == "threads") {
#pragma omp parallel for num_threads(2) schedule(static)
    for (size_t i = 0; i < 2; ++i) u.at(i) = i == 1 && step > 0 ? Ratio(zero) : 1;
  } else if (what == "late") {
    u[23] = step;  // before the mark
    stage.output_now("u", u);
    asm volatile("" ::: "memory");
    u[23] = 7;
  } else if (what == "resets") {
    std::fesetenv(FE_DFL_ENV);
    u[0] = Ratio(zero);
  } else if (what == "nan" && step > 0) {
    u[0] = Ratio(zero);
  } else if (what == "inf") {
    u[0] = Ratio(1);
  } else if (what == "overflow") {
    u[0] = (1e300 + zero) * 1e300;  // overflows
  } else if (what == "crash" && step == 2) {
    *reinterpret_cast<volatile int*>(static_cast<size_t>(zero)) = 1;  // NOLINT: crashes
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string what = argc > 1 ? argv[1] : "";
  for (int word = 2; word < argc; ++word) std::printf("<%s>\n", argv[word]);
  for (int step = 0; step < 3; ++step) {
    const stagescope::Stage stage("step", {{"t", 10 * step}});
    Fill(step);
    Divide(step, what);
    u[22] = Ratio(zero);  // outside
  }
  std::printf("ended with %g\n", u[19]);
}
