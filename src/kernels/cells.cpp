#include "kernels/cells.hpp"

#include <array>
#include <bit>
#include <cmath>

namespace stagescope {
namespace {

// The position of a magnitude among the numbers of `precision`, in steps of float64.
WideInteger Rank(double magnitude, const Precision& precision) {
  const auto bits = [](double value) { return WideInteger{std::bit_cast<int64_t>(value)}; };
  const double smallest = precision.min_normal;
  if (magnitude < smallest) return bits(magnitude + smallest) - bits(smallest);
  return bits(magnitude) - bits(smallest) + (WideInteger{1} << 52);
}

double UlpsBetween(double a, double b, const Precision& precision) {
  const WideInteger first = Rank(std::abs(a), precision);
  const WideInteger second = Rank(std::abs(b), precision);
  const WideInteger steps = std::signbit(a) == std::signbit(b) ? first - second : first + second;
  return std::ldexp(std::abs(static_cast<double>(steps)), precision.mantissa_bits - 52);
}

double Modulus(double real, double imaginary) {
  return imaginary == 0 ? std::abs(real) : std::hypot(real, imaginary);
}

// One side of a batch of cells.
class Side {
 public:
  Side(ElementType type, const std::byte* data, size_t count, const std::optional<Value>& fill)
      : type_(type), size_(SizeOf(type)), complex_(IsComplex(type)), data_(data), fill_(fill) {
    ToDoubles(ComponentType(type), data, count * ComponentCount(type), parts_.data());
    if (fill) fill_parts_ = {fill->Real(), fill->Imaginary()};
  }

  [[nodiscard]] double Real(size_t i) const { return parts_[complex_ ? 2 * i : i]; }
  [[nodiscard]] double Imaginary(size_t i) const { return complex_ ? parts_[(2 * i) + 1] : 0; }
  [[nodiscard]] WideInteger Integer(size_t i) const {
    return LoadInteger(type_, data_ + (i * size_));
  }
  [[nodiscard]] bool IsNan(size_t i) const {
    return std::isnan(Real(i)) || std::isnan(Imaginary(i));
  }
  [[nodiscard]] bool IsFinite(size_t i) const {
    return std::isfinite(Real(i)) && std::isfinite(Imaginary(i));
  }
  [[nodiscard]] bool IsFill(size_t i) const {
    if (!fill_) return false;
    if (!IsFloating(type_)) return Integer(i) == fill_->Integer();
    if (std::isnan(fill_parts_[0])) return IsNan(i);
    return Real(i) == fill_parts_[0] && Imaginary(i) == fill_parts_[1];
  }

 private:
  ElementType type_;
  size_t size_;
  bool complex_;
  const std::byte* data_;
  std::optional<Value> fill_;
  std::array<double, 2> fill_parts_{};
  std::array<double, 2 * kCellBatch> parts_;
};

CellKind KindOf(const Side& reference, const Side& run, size_t i) {
  const bool reference_fill = reference.IsFill(i);
  const bool run_fill = run.IsFill(i);
  if (reference_fill && run_fill) return CellKind::kSameSpecial;
  if (reference.IsFinite(i) && run.IsFinite(i)) {
    return reference_fill || run_fill ? CellKind::kFillMismatch : CellKind::kCompared;
  }
  const bool same =
      (reference.IsNan(i) && run.IsNan(i)) ||
      (reference.Real(i) == run.Real(i) && reference.Imaginary(i) == run.Imaginary(i));
  return same ? CellKind::kSameSpecial : CellKind::kNonFiniteMismatch;
}

}  // namespace

double CellPair::RunMagnitude() const { return Modulus(run, run_imaginary); }

double CellPair::Ulps(const Precision& precision) const {
  if (precision.epsilon == 0 || error == 0) return error;
  return std::max(UlpsBetween(reference, run, precision),
                  UlpsBetween(reference_imaginary, run_imaginary, precision));
}

bool CellPair::Exceeds(const Tolerance& tolerance, const Precision& precision) const {
  return error > tolerance.Allowed(magnitude) &&
         (tolerance.ulp == 0 || Ulps(precision) > tolerance.ulp);
}

bool CellPair::IsFlushedSubnormal(const Precision& precision) const {
  const auto flushed = [&](double a, double b) {
    return a == b || ((a == 0 || b == 0) && std::abs(a - b) < precision.min_normal);
  };
  return error < 2 * precision.min_normal && flushed(reference, run) &&
         flushed(reference_imaginary, run_imaginary);
}

void DecodeCells(const CellFormat& format, const std::byte* reference, const std::byte* run,
                 std::span<CellPair> cells) {
  const Side a(format.reference_type, reference, cells.size(), format.reference_fill);
  const Side b(format.run_type, run, cells.size(), format.run_fill);
  const bool integers = !IsFloating(format.reference_type) && !IsFloating(format.run_type);
  for (size_t i = 0; i < cells.size(); ++i) {
    const CellKind kind = KindOf(a, b, i);
    if (kind != CellKind::kCompared) {
      cells[i] = {kind, 0, 0, 0, 0, 0, 0};
      continue;
    }
    const double error = integers ? std::abs(static_cast<double>(b.Integer(i) - a.Integer(i)))
                                  : Modulus(b.Real(i) - a.Real(i), b.Imaginary(i) - a.Imaginary(i));
    cells[i] = {kind,           a.Real(i),      b.Real(i),
                a.Imaginary(i), b.Imaginary(i), Modulus(a.Real(i), a.Imaginary(i)),
                error};
  }
}

}  // namespace stagescope
