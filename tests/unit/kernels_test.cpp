// Each kernel against a plain loop, on every target that this processor has.
#include <gtest/gtest.h>

#include <cmath>
#include <complex>
#include <cstring>
#include <limits>
#include <random>

#include "base/enum_words.hpp"
#include "kernels/measure.hpp"
#include "kernels/summarize.hpp"
#include "kernels/unshuffle.hpp"

namespace stagescope {
namespace {

using Complex = std::complex<long double>;
using enum ElementType;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kFill = 96;
constexpr std::array kLengths = {0U, 1U, 3U, 31U, 64U, 1025U, 2500U};
constexpr std::array kFloating = {kFloat16, kBfloat16, kFloat32, kFloat64, kComplex64, kComplex128};

struct Cells {
  ElementType type;
  std::vector<std::byte> bytes;

  void Add(double real, double imaginary) {
    const ElementType part = ComponentType(type);
    for (size_t i = 0; i < ComponentCount(type); ++i) {
      const Value value = Value::Nearest(part, i == 0 ? real : imaginary).value_or(Value{part});
      bytes.insert(bytes.end(), value.bytes.data(), value.bytes.data() + SizeOf(part));
    }
  }
  [[nodiscard]] Complex operator[](size_t i) const {
    const Value value = Value::Load(type, &bytes[i * SizeOf(type)]);
    if (!IsFloating(type)) return static_cast<long double>(value.Integer());
    return {value.Real(), value.Imaginary()};
  }
};

bool IsNan(Complex z) { return std::isnan(z.real()) || std::isnan(z.imag()); }
bool IsFinite(Complex z) { return std::isfinite(z.real()) && std::isfinite(z.imag()); }

class Kernels : public testing::TestWithParam<Target> {
 protected:
  double Draw(double size, bool specials) {
    constexpr std::array kSpecials = {
        std::numeric_limits<double>::quiet_NaN(), kInfinity, -kInfinity, kFill, 0.0, -0.0};
    const size_t choice = random_() % 40;
    return specials && choice < kSpecials.size() ? kSpecials[choice] : size * normal_(random_);
  }

  static void CheckSummary(const Cells& cells, size_t length, bool has_fill) {
    CellCensus expected;
    long double min = HUGE_VALL;
    long double max = -HUGE_VALL;
    for (size_t i = 0; i < length; ++i) {
      const Complex z = cells[i];
      if (IsNan(z)) {
        ++expected.special[kNan];
      } else if (!IsFinite(z)) {
        ++expected.special[(std::isinf(z.real()) ? z.real() : z.imag()) > 0 ? kPositiveInf
                                                                            : kNegativeInf];
      } else if (has_fill && z == Complex(kFill)) {
        ++expected.fill;
      } else {
        ++expected.ordinary;
        const long double other = IsComplex(cells.type) ? z.imag() : z.real();
        min = std::min({min, z.real(), other});
        max = std::max({max, z.real(), other});
      }
    }
    const CellCensus census =
        Summarize(cells.type, cells.bytes.data(), length,
                  has_fill ? Value::Nearest(cells.type, kFill) : std::nullopt, GetParam());
    EXPECT_EQ(std::tie(census.ordinary, census.fill, census.special),
              std::tie(expected.ordinary, expected.fill, expected.special));
    if (expected.ordinary == 0) return;
    const auto exact = [](const Value& value) -> long double {
      return IsFloating(value.type) ? value.Real() : static_cast<long double>(value.Integer());
    };
    EXPECT_EQ(exact(census.min), min);
    EXPECT_EQ(exact(census.max), max);
  }

  static void CheckMeasure(const Cells& a, const Cells& b, size_t length, bool has_fill,
                           Tolerance tolerance) {
    ErrorStats expected;
    long double squares = 0;
    for (size_t i = 0; i < length; ++i) {
      const bool fill_a = has_fill && a[i] == Complex(kFill);
      const bool fill_b = has_fill && b[i] == Complex(kFill);
      if (!IsFinite(a[i]) || !IsFinite(b[i])) {
        expected.non_finite_mismatches += a[i] != b[i] && !(IsNan(a[i]) && IsNan(b[i]));
      } else if (fill_a || fill_b) {
        expected.fill_mismatches += fill_a != fill_b;
      } else {
        const auto error = static_cast<double>(std::abs(a[i] - b[i]));
        const auto size = static_cast<double>(std::abs(a[i]));
        ++expected.compared;
        expected.reference_scale = std::max(expected.reference_scale, size);
        expected.run_scale = std::max(expected.run_scale, static_cast<double>(std::abs(b[i])));
        if (error == 0) continue;
        ++expected.unequal;
        expected.beyond_tolerance += error > tolerance.atol + (tolerance.rtol * size);
        expected.max_abs = std::max(expected.max_abs, error);
        expected.max_rel = std::max(expected.max_rel, error / size);
        expected.unequal_scale = std::max(expected.unequal_scale, size);
        squares += std::norm(a[i] - b[i]);
      }
    }
    CellFormat format{a.type, b.type};
    if (has_fill) {
      format = {a.type, b.type, Value::Nearest(a.type, kFill), Value::Nearest(b.type, kFill)};
    }
    const ErrorStats stats =
        MeasureError(format, a.bytes.data(), b.bytes.data(), length, tolerance, GetParam());
    for (const auto count :
         {&ErrorStats::compared, &ErrorStats::unequal, &ErrorStats::beyond_tolerance,
          &ErrorStats::non_finite_mismatches, &ErrorStats::fill_mismatches}) {
      EXPECT_EQ(stats.*count, expected.*count);
    }
    for (const auto size :
         {&ErrorStats::max_abs, &ErrorStats::max_rel, &ErrorStats::reference_scale,
          &ErrorStats::run_scale, &ErrorStats::unequal_scale}) {
      if (stats.*size == expected.*size) continue;
      EXPECT_NEAR(stats.*size, expected.*size, 1e-6 * expected.*size);
    }
    const double rms =
        squares == 0 ? 0 : static_cast<double>(std::sqrt(squares / expected.compared));
    EXPECT_NEAR(stats.Rms(), rms, 1e-4 * rms);
  }

  void CheckPair(ElementType type_a, ElementType type_b, double size) {
    for (const size_t length : kLengths) {
      for (const int variant : {0, 1, 2}) {
        SCOPED_TRACE(testing::Message() << Traits(type_a).name << " " << Traits(type_b).name << " "
                                        << size << " " << length << " " << variant);
        Cells a{type_a};
        Cells b{type_b};
        for (size_t i = 0; i < length; ++i) {
          const double real = Draw(size, variant > 0);
          const double imaginary = real == kFill ? 0 : Draw(size, false);
          a.Add(real, imaginary);
          b.Add(i % 3 == 0 ? real : Draw(size, variant > 0), imaginary);
        }
        CheckMeasure(a, b, length, variant == 2, {.rtol = 0.3719, .atol = 0.1237 * size});
      }
    }
  }

  std::mt19937_64 random_{7};
  std::normal_distribution<double> normal_;
};

TEST_P(Kernels, SummarizeFloatingTypes) {
  for (const ElementType type : kFloating) {
    for (const size_t length : kLengths) {
      for (const int variant : {0, 1, 2}) {
        Cells cells{type};
        for (size_t i = 0; i < length; ++i) cells.Add(Draw(1, variant > 0), Draw(0, variant > 0));
        CheckSummary(cells, length, variant == 2);
      }
    }
  }
}

TEST_P(Kernels, SummarizeIntegerTypes) {
  for (const ElementType type :
       {kInt8, kInt16, kInt32, kInt64, kUint8, kUint16, kUint32, kUint64}) {
    for (const size_t length : kLengths) {
      Cells cells{type};
      cells.Add(kFill, 0);
      while (cells.bytes.size() < length * SizeOf(type)) {
        cells.bytes.push_back(static_cast<std::byte>(random_()));
      }
      CheckSummary(cells, length, false);
      CheckSummary(cells, length, true);
    }
  }
}

TEST_P(Kernels, UnshuffleCellsOfAnySize) {
  constexpr size_t kCells = 203;
  for (const size_t size : {1U, 2U, 3U, 4U, 8U, 16U}) {
    std::vector<std::byte> cells(kCells * size);
    std::vector<std::byte> planes(cells.size());
    for (size_t i = 0; i < cells.size(); ++i)
      planes[(i % size * kCells) + (i / size)] = cells[i] = static_cast<std::byte>(i % 251);
    std::vector<std::byte> found(cells.size());
    Unshuffle(planes.data(), kCells, size, found.data(), GetParam());
    EXPECT_EQ(found, cells) << size;
  }
}

TEST_P(Kernels, WidenEveryHalfExactly) {
  for (const ElementType type : {kFloat16, kBfloat16}) {
    for (uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
      const std::vector<uint16_t> same(32, static_cast<uint16_t>(bits));
      Cells cells{type, std::vector<std::byte>(64)};
      std::memcpy(cells.bytes.data(), same.data(), 64);
      CheckSummary(cells, 32, false);
    }
  }
}

TEST_P(Kernels, MeasureEveryPairOfFloatingTypes) {
  for (const ElementType a : kFloating) {
    for (const ElementType b : kFloating) CheckPair(a, b, 1);
  }
}

TEST_P(Kernels, MeasureAtTheEndsOfTheRange) {
  for (const ElementType type : {kFloat32, kComplex64}) {
    for (const double size : {1e-30, 1e30}) CheckPair(type, type, size);
  }
  for (const ElementType type : {kFloat64, kComplex128}) {
    for (const double size : {1e-290, 1e290}) CheckPair(type, type, size);
  }
}

// Neighbouring numbers of a type have neighbouring bits.
TEST_P(Kernels, CountUlpsInTheCoarserType) {
  for (const ElementType coarse : {kFloat16, kBfloat16, kFloat32, kFloat64}) {
    for (const ElementType other : {coarse, kFloat64}) {
      for (const double start :
           {0.0, 1.0 - (4 * Traits(coarse).epsilon), Traits(coarse).min_normal / 2, -3.0}) {
        Cells moved{coarse};
        moved.Add(start, 0);
        Cells original{other};
        original.Add(static_cast<double>(moved[0].real()), 0);
        uint64_t bits = 0;
        std::memcpy(&bits, moved.bytes.data(), SizeOf(coarse));
        bits += 11;
        std::memcpy(moved.bytes.data(), &bits, SizeOf(coarse));
        const auto measure = [&](double ulp) {
          return MeasureError({other, coarse}, original.bytes.data(), moved.bytes.data(), 1,
                              Tolerance{.ulp = ulp}, GetParam());
        };
        EXPECT_EQ(std::tuple(measure(11).max_ulp, measure(11).beyond_tolerance,
                             measure(10).beyond_tolerance),
                  std::tuple(11.0, 0U, 1U));
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Targets, Kernels, testing::ValuesIn(SupportedTargets()),
                         [](const auto& target) { return std::string(WordOf(target.param)); });

}  // namespace
}  // namespace stagescope
