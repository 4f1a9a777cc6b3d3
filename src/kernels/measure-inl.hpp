// The vector loops behind MeasureError. Highway includes this file once for each target.
#if defined(STAGESCOPE_KERNELS_MEASURE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STAGESCOPE_KERNELS_MEASURE_INL
#undef STAGESCOPE_KERNELS_MEASURE_INL
#else
#define STAGESCOPE_KERNELS_MEASURE_INL
#endif

#include <hwy/highway.h>

#include <bit>
#include <cmath>
#include <limits>
#include <optional>

#include "kernels/cells.hpp"
#include "kernels/error_stats.hpp"
#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace stagescope::HWY_NAMESPACE {

// Counts the numbers of type T between a and b. With kCoarser, those below `min_normal` count as
// evenly spaced, as the subnormals of a coarser type are.
template <bool kCoarser, class D, class V>
HWY_INLINE auto StepsBetween(D d, V a, V b, V min_normal) {
  const hn::RebindToUnsigned<D> du;
  const auto rank = [&](V magnitude) HWY_ATTR {
    if constexpr (!kCoarser) return hn::BitCast(du, magnitude);
    const auto binade = hn::BitCast(du, hn::Set(d, std::numeric_limits<hn::TFromD<D>>::min()));
    const auto normal = hn::BitCast(d, hn::Add(hn::BitCast(du, magnitude), binade));
    const auto lifted =
        hn::IfThenElse(hn::Lt(magnitude, min_normal), hn::Add(magnitude, min_normal), normal);
    return hn::Sub(hn::BitCast(du, lifted), hn::BitCast(du, min_normal));
  };
  const auto high = rank(hn::Max(hn::Abs(a), hn::Abs(b)));
  const auto low = rank(hn::Min(hn::Abs(a), hn::Abs(b)));
  return hn::BitCast(du, hn::IfNegativeThenElse(hn::Xor(a, b), hn::BitCast(d, hn::Add(high, low)),
                                                hn::BitCast(d, hn::Sub(high, low))));
}

template <bool kCoarser, class T>
double MostSteps(const T* a, const T* b, size_t count, T min_normal) {
  const hn::ScalableTag<T> d;
  const hn::RebindToUnsigned<decltype(d)> du;
  auto most = hn::Zero(du);
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    most = hn::Max(most, StepsBetween<kCoarser>(d, hn::LoadU(d, a + i), hn::LoadU(d, b + i),
                                                hn::Set(d, min_normal)));
  }
  return static_cast<double>(LargestLane(du, most));
}

// Whether squaring numbers up to `largest` in T, and adding up a block of them, loses nothing.
template <class T>
bool SquaresSafely(double largest) {
  constexpr double kReach = sizeof(T) == 4 ? 0x1p56 : 0x1p480;
  return largest == 0 || (largest > 1 / kReach && largest < kReach);
}

// The sum of (|a - b| / largest)^2, for errors whose squares T cannot hold.
template <class T>
double ScaledSquares(const T* a, const T* b, size_t count, T largest) {
  const hn::ScalableTag<T> d;
  auto sum = hn::Zero(d);
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    const auto ratio =
        hn::Div(hn::Sub(hn::LoadU(d, a + i), hn::LoadU(d, b + i)), hn::Set(d, largest));
    sum = hn::MulAdd(ratio, ratio, sum);
  }
  return hn::GetLane(hn::SumOfLanes(d, sum));
}

template <bool kComplex, bool kCoarser, bool kTolerance, class T>
bool MeasureLoop(const T* HWY_RESTRICT a, const T* HWY_RESTRICT b, size_t count,
                 const Precision& precision, const Tolerance& tolerance, ErrorStats& stats) {
  const hn::ScalableTag<T> d;
  const hn::RebindToUnsigned<decltype(d)> du;
  using Unsigned = hn::TFromD<decltype(du)>;
  const double steps_per_ulp = precision.epsilon / std::numeric_limits<T>::epsilon();
  const auto most_steps =
      static_cast<double>(std::numeric_limits<std::make_signed_t<Unsigned>>::max());
  const auto allowed_steps =
      hn::Set(du, static_cast<Unsigned>(std::min(tolerance.ulp * steps_per_ulp, most_steps)));
  const auto min_normal = hn::Set(d, static_cast<T>(precision.min_normal));
  const auto rtol = hn::Set(d, static_cast<T>(tolerance.rtol));
  const auto atol = hn::Set(d, static_cast<T>(tolerance.atol));
  const auto zero = hn::Zero(d);
  auto max_abs = zero;
  auto max_rel = hn::Set(d, static_cast<T>(stats.max_rel));
  auto scale_a = zero;
  auto scale_b = zero;
  auto unequal_scale = zero;
  auto squares = zero;
  auto max_steps = hn::Zero(du);
  // Between normal numbers of one sign the steps fit the bits of a positive T, whose Max is far
  // cheaper. The sign bit of `irregular` says that a second pass must count them.
  constexpr bool kSameSigns = !kComplex && !kTolerance;
  auto regular_steps = zero;
  auto irregular = zero;
  auto unequal = hn::Zero(du);
  size_t beyond = 0;
  size_t underflows = 0;
  for (size_t i = 0; i < count; i += hn::Lanes(d) * (kComplex ? 2 : 1)) {
    hn::Vec<decltype(d)> size_a;
    hn::Vec<decltype(d)> size_b;
    hn::Vec<decltype(d)> error;
    hn::Vec<decltype(du)> steps;
    if constexpr (kComplex) {
      hn::Vec<decltype(d)> real_a;
      hn::Vec<decltype(d)> real_b;
      hn::Vec<decltype(d)> imag_a;
      hn::Vec<decltype(d)> imag_b;
      hn::LoadInterleaved2(d, a + i, real_a, imag_a);
      hn::LoadInterleaved2(d, b + i, real_b, imag_b);
      const auto modulus = [&](auto real, auto imag) HWY_ATTR {
        const auto square = hn::MulAdd(real, real, hn::Mul(imag, imag));
        const auto tiny = hn::Lt(square, hn::Set(d, std::numeric_limits<T>::min()));
        underflows +=
            hn::CountTrue(d, hn::And(tiny, hn::Gt(hn::Add(hn::Abs(real), hn::Abs(imag)), zero)));
        return hn::Sqrt(square);
      };
      size_a = modulus(real_a, imag_a);
      size_b = modulus(real_b, imag_b);
      error = modulus(hn::Sub(real_b, real_a), hn::Sub(imag_b, imag_a));
      steps = hn::Max(StepsBetween<kCoarser>(d, real_a, real_b, min_normal),
                      StepsBetween<kCoarser>(d, imag_a, imag_b, min_normal));
    } else {
      const auto value_a = hn::LoadU(d, a + i);
      const auto value_b = hn::LoadU(d, b + i);
      size_a = hn::Abs(value_a);
      size_b = hn::Abs(value_b);
      error = hn::Abs(hn::Sub(value_b, value_a));
      if constexpr (kSameSigns) {
        steps = hn::Sub(hn::BitCast(du, hn::Max(size_a, size_b)),
                        hn::BitCast(du, hn::Min(size_a, size_b)));
        irregular = hn::Or(irregular, hn::Xor(value_a, value_b));
        if constexpr (kCoarser) {
          const auto low = hn::Sub(hn::Min(size_a, size_b), min_normal);
          irregular = hn::Or(irregular, hn::IfThenElseZero(hn::Gt(error, zero), low));
        }
      } else {
        steps = StepsBetween<kCoarser>(d, value_a, value_b, min_normal);
      }
    }
    const auto differs = hn::Gt(error, zero);
    unequal = hn::Sub(unequal, hn::BitCast(du, hn::VecFromMask(d, differs)));
    max_abs = hn::Max(max_abs, error);
    // Division is slow, and a new record is rare.
    if (HWY_UNLIKELY(!hn::AllFalse(d, hn::Gt(error, hn::Mul(max_rel, size_a))))) {
      max_rel = hn::Set(
          d, LargestLane(d, hn::Max(max_rel, hn::IfThenElseZero(differs, hn::Div(error, size_a)))));
    }
    scale_a = hn::Max(scale_a, size_a);
    scale_b = hn::Max(scale_b, size_b);
    unequal_scale = hn::Max(unequal_scale, hn::IfThenElseZero(differs, size_a));
    squares = hn::MulAdd(error, error, squares);
    if constexpr (kSameSigns) {
      regular_steps = hn::Max(regular_steps, hn::BitCast(d, steps));
    } else {
      max_steps = hn::Max(max_steps, steps);
    }
    if constexpr (kTolerance) {
      const auto relative = hn::Mul(rtol, size_a);
      auto fails =
          hn::Gt(error, tolerance.takes_larger ? hn::Max(atol, relative) : hn::Add(atol, relative));
      if (tolerance.ulp > 0) {
        fails = hn::And(fails, hn::RebindMask(d, hn::Gt(steps, allowed_steps)));
      }
      beyond += hn::CountTrue(d, fails);
    }
  }
  // Min and Max treat NaN differently on each target, but every target carries it through a sum.
  const double sum = hn::GetLane(hn::SumOfLanes(d, squares));
  const T largest = LargestLane(d, max_abs);
  stats.reference_scale = LargestLane(d, scale_a);
  stats.run_scale = LargestLane(d, scale_b);
  if (std::isnan(sum) || underflows > 0 ||
      !std::isfinite(largest + stats.reference_scale + stats.run_scale)) {
    return false;
  }
  stats.unequal = hn::GetLane(hn::SumOfLanes(du, unequal));
  stats.beyond_tolerance = beyond;
  stats.max_abs = largest;
  stats.max_rel = LargestLane(d, max_rel);
  auto most =
      static_cast<double>(kSameSigns ? std::bit_cast<Unsigned>(LargestLane(d, regular_steps))
                                     : LargestLane(du, max_steps));
  if (!hn::AllFalse(d, hn::Lt(hn::CopySignToAbs(hn::Set(d, 1), irregular), zero))) {
    most = MostSteps<kCoarser>(a, b, count, static_cast<T>(precision.min_normal));
  }
  stats.max_ulp = most / steps_per_ulp;
  stats.unequal_scale = LargestLane(d, unequal_scale);
  if (largest > 0) {
    stats.scaled_squares =
        SquaresSafely<T>(largest) ? sum / largest / largest : ScaledSquares(a, b, count, largest);
  }
  return true;
}

// Fills in the magnitudes of `stats` from `count` scalars, a whole number of vectors; `max_rel`
// only grows. False if a value is not finite or T cannot hold the result.
template <class T>
bool MeasureFinite(const T* a, const T* b, size_t count, bool complex, const Precision& precision,
                   const std::optional<Tolerance>& tolerance, ErrorStats& stats) {
  const bool coarser = precision.epsilon > std::numeric_limits<T>::epsilon();
  auto* loop = &MeasureLoop<true, true, true, T>;
  if (!complex && coarser) {
    loop = tolerance ? &MeasureLoop<false, true, true, T> : &MeasureLoop<false, true, false, T>;
  } else if (!complex) {
    loop = tolerance ? &MeasureLoop<false, false, true, T> : &MeasureLoop<false, false, false, T>;
  }
  const bool measured = loop(a, b, count, precision, tolerance.value_or(Tolerance{}), stats);
  if (!tolerance) stats.beyond_tolerance = 0;
  return measured;
}

template <class D, class T>
void MaskLoop(D d, const CellFormat& format, const T* a, const T* b, size_t count, T* out_a,
              T* out_b, ErrorStats& stats) {
  const auto fill_test = [d](const std::optional<Value>& fill) HWY_ATTR {
    const T number = fill ? static_cast<T>(fill->Real()) : std::numeric_limits<T>::quiet_NaN();
    const auto nan_is_fill = hn::FirstN(d, fill && std::isnan(number) ? hn::Lanes(d) : 0);
    return [=](auto values) HWY_ATTR {
      return hn::Or(hn::Eq(values, hn::Set(d, number)), hn::And(nan_is_fill, hn::IsNaN(values)));
    };
  };
  const auto is_fill_a = fill_test(format.reference_fill);
  const auto is_fill_b = fill_test(format.run_fill);
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    const auto value_a = hn::LoadU(d, a + i);
    const auto value_b = hn::LoadU(d, b + i);
    const auto fill_a = is_fill_a(value_a);
    const auto fill_b = is_fill_b(value_b);
    const auto finite = hn::And(hn::IsFinite(value_a), hn::IsFinite(value_b));
    const auto same = hn::Or(hn::Or(hn::Eq(value_a, value_b), hn::And(fill_a, fill_b)),
                             hn::And(hn::IsNaN(value_a), hn::IsNaN(value_b)));
    const auto compared = hn::AndNot(hn::Or(fill_a, fill_b), finite);
    stats.compared += hn::CountTrue(d, compared);
    stats.non_finite_mismatches += hn::CountTrue(d, hn::Not(hn::Or(finite, same)));
    stats.fill_mismatches += hn::CountTrue(d, hn::And(finite, hn::Xor(fill_a, fill_b)));
    hn::StoreU(hn::IfThenElseZero(compared, value_a), d, out_a + i);
    hn::StoreU(hn::IfThenElseZero(compared, value_b), d, out_b + i);
  }
}

// Counts the real cells of each kind, and copies them with zeros in place of those not compared.
template <class T>
void MaskSpecialCells(const CellFormat& format, const T* a, const T* b, size_t count, T* out_a,
                      T* out_b, ErrorStats& stats) {
  const hn::ScalableTag<T> d;
  const size_t whole = count - (count % hn::Lanes(d));
  stats.compared = 0;
  MaskLoop(d, format, a, b, whole, out_a, out_b, stats);
  MaskLoop(hn::CappedTag<T, 1>(), format, a + whole, b + whole, count - whole, out_a + whole,
           out_b + whole, stats);
}

}  // namespace stagescope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
