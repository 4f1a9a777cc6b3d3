// Three unlike programs, each with bugs that its second argument plants by name.
#include <cmath>
#include <cstring>
#include <stagescope/stagescope.hpp>
#include <string>
#include <vector>

namespace {

struct Brain {
  Brain() = default;
  explicit Brain(float value) {
    uint32_t wide = 0;
    std::memcpy(&wide, &value, sizeof wide);
    bits = static_cast<uint16_t>((wide + 0x7FFFU + ((wide >> 16U) & 1U)) >> 16U);
  }
  operator float() const {
    const uint32_t wide = uint32_t{bits} << 16U;
    float value = 0;
    std::memcpy(&value, &wide, sizeof value);
    return value;
  }
  uint16_t bits = 0;
};

}  // namespace

template <>
struct stagescope::TypeOf<Brain> {
  static constexpr auto value = STAGESCOPE_BFLOAT16;
};

namespace {

using stagescope::Stage;

std::string bug;

double Random() {
  static uint64_t state = 1;
  state = (state * 6364136223846793005U) + 1442695040888963407U;
  return (static_cast<double>(state >> 11U) * 0x1p-52) - 1;
}

// Heat with a source on a fine grid, where the Laplacian cancels most of its digits.
void Stencil() {
  constexpr size_t kN = 96;
  constexpr double kH = 1.0 / kN;
  std::vector<double> u(kN * kN);
  std::vector<double> lap(kN * kN);
  {
    const Stage stage("initialize");
    STAGESCOPE_OUTPUT(stage, u, kN, kN);
    for (size_t i = 0; i < kN; ++i) {
      for (size_t j = 0; j < kN; ++j) {
        u[(i * kN) + j] = 288 + (std::sin(3.1 * kH * static_cast<double>(i)) *
                                 std::cos(4.3 * kH * static_cast<double>(j)));
      }
    }
  }
  for (int step = 0; step < 12; ++step) {
    const Stage outer("step", {{"step", step}});
    {
      const Stage stage("laplacian");
      STAGESCOPE_INPUT(stage, u, kN, kN);
      STAGESCOPE_OUTPUT(stage, lap, kN, kN);
      for (size_t i = 1; i < kN - 1; ++i) {
        for (size_t at = (i * kN) + 1; at < ((i + 1) * kN) - (bug == "short-row" ? 2 : 1); ++at) {
          lap[at] = (u[at - 1] + u[at + 1] + u[at - kN] + u[at + kN] - (4 * u[at])) / (kH * kH);
        }
      }
    }
    const Stage stage("update");
    STAGESCOPE_INPUT(stage, lap, kN, kN);
    STAGESCOPE_INOUT(stage, u, kN, kN);
    const double source = bug == "float-constant" ? static_cast<double>(0.013F) : 0.013;
    for (size_t at = 0; at < u.size(); ++at) {
      if (bug != "one-cell" || step != 7 || at != 1234) u[at] += (0.1 * kH * kH * lap[at]) + source;
    }
  }
}

// Lorenz's model of 1996, for long enough that two builds have nothing in common.
void Chaos() {
  constexpr size_t kN = 40;
  std::vector<double> x(kN);
  std::vector<double> rate(kN);
  std::vector<double> middle(kN);
  {
    const Stage stage("initialize");
    STAGESCOPE_OUTPUT(stage, x);
    for (double& value : x) value = 8 + Random();
  }
  const auto tendency = [&](const std::vector<double>& state, int step, int half) {
    const Stage stage("tendency", {{"step", step}, {"half", half}});
    STAGESCOPE_INPUT(stage, state);
    STAGESCOPE_OUTPUT(stage, rate);
    const double factor = bug == "late" && step >= 1400 ? 1 + 1e-10 : 1;
    for (size_t i = 0; i < kN; ++i) {
      rate[i] =
          factor * (((state[(i + 1) % kN] - state[(i + kN - 2) % kN]) * state[(i + kN - 1) % kN]) -
                    state[i] + 8);
    }
  };
  const auto advance = [&](std::vector<double>& to, double dt, int step, int half) {
    const Stage stage("advance", {{"step", step}, {"half", half}});
    STAGESCOPE_INPUT(stage, x);
    STAGESCOPE_INPUT(stage, rate);
    STAGESCOPE_INPUT(stage, dt);
    STAGESCOPE_OUTPUT(stage, to);
    for (size_t i = 0; i < kN; ++i) to[i] = x[i] + (dt * rate[i]);
  };
  for (int step = 0; step < 1500; ++step) {
    tendency(x, step, 0);
    advance(middle, bug == "time-step" && step == 900 ? 0.02 : 0.01, step, 0);
    tendency(middle, step, 1);
    advance(x, 0.02, step, 1);
  }
}

// Normalisation, a matrix product, softmax and a loss: long sums, kept in T and added in float.
template <class T>
void Reductions() {
  constexpr size_t kIn = 4096;
  constexpr size_t kOut = 48;
  std::vector<T> w(kOut * kIn);
  std::vector<T> x(kIn);
  std::vector<T> y(kOut);
  {
    const Stage stage("weights");
    STAGESCOPE_OUTPUT(stage, w, kOut, kIn);
    for (T& value : w) value = T(static_cast<float>(Random() / 32));
  }
  for (int batch = 0; batch < 8; ++batch) {
    const Stage outer("batch", {{"batch", batch}});
    {
      const Stage stage("load");
      STAGESCOPE_OUTPUT(stage, x);
      for (T& value : x) value = T(static_cast<float>(Random() + 0.7));
    }
    {
      const Stage stage("normalize");
      STAGESCOPE_INOUT(stage, x);
      float sum = 0;
      float squares = 0;
      for (const float value : x) sum += value;
      const float mean = sum / kIn;
      for (const float value : x) squares += (value - mean) * (value - mean);
      const float size = std::sqrt(squares / static_cast<float>(bug == "unbiased" ? kIn - 1 : kIn));
      for (T& value : x) value = T((value - (bug == "no-mean" ? 0 : mean)) / size);
    }
    {
      const Stage stage("product");
      STAGESCOPE_INPUT(stage, w, kOut, kIn);
      STAGESCOPE_INPUT(stage, x);
      STAGESCOPE_OUTPUT(stage, y);
      for (size_t row = 0; row < kOut; ++row) {
        float sum = 0;
        const size_t end = bug == "lost-tile" ? kIn - 512 : kIn;
        for (size_t i = 0; i < end; ++i) sum += w[(row * kIn) + i] * x[i];
        y[row] = T(sum);
      }
    }
    T loss{};
    const Stage stage("loss");
    STAGESCOPE_INPUT(stage, y);
    STAGESCOPE_OUTPUT(stage, loss);
    float total = 0;
    for (const float value : y) total += std::exp(value);
    loss = T(std::log(total) + ((bug == "sign" ? 1.0F : -1.0F) * y[static_cast<size_t>(batch)]));
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string program = argc > 1 ? argv[1] : "";
  bug = argc > 2 ? argv[2] : "";
  if (program == "stencil") Stencil();
  if (program == "chaos") Chaos();
  if (program == "float32") Reductions<float>();
  if (program == "bfloat16") Reductions<Brain>();
}
