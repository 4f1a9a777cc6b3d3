#include "trace/conform.hpp"

#include <gtest/gtest.h>

#include <cstring>

namespace stagescope {
namespace {

using Places = std::vector<int64_t>;

FieldInfo FoundField(Shape shape, Order order, Found found = {}) {
  FieldInfo field{.name = "u", .shape = std::move(shape), .order = order};
  field.found = std::move(found);
  return field;
}

TEST(Conform, ABoxHasThePlacesOfItsCellsInTheVariable) {
  // a(2:3, 2:3) of a Fortran array a(4, 3).
  const FieldInfo box = FoundField({2, 2}, Order::kColumnMajor, {5, {4, 3}});
  EXPECT_EQ(PlacesOf(box), (Places{5, 6, 9, 10}));
  EXPECT_EQ(PlacesOf(box, Order::kRowMajor), (Places{4, 7, 5, 8}));
  EXPECT_EQ(ReachOf(box), 6 * sizeof(double));
  EXPECT_EQ(PlacesOf(FoundField({3, 1}, Order::kRowMajor, {7, {Found::kAnyRows, 10}})),
            (Places{7, 17, 27}));
}

TEST(Conform, ShapesMeetInMemoryUnlessTheyAreTheSameInOtherOrders) {
  const FieldInfo fortran = FoundField({4, 3}, Order::kColumnMajor);
  EXPECT_EQ(FitOf(fortran, FoundField({12}, Order::kRowMajor)), Fit::kInMemoryOrder);
  EXPECT_EQ(FitOf(fortran, FoundField({3, 4}, Order::kRowMajor)), Fit::kInMemoryOrder);
  EXPECT_EQ(FitOf(fortran, FoundField({4, 3}, Order::kRowMajor)), Fit::kByIndex);
  EXPECT_EQ(FitOf(fortran, FoundField({4, 4}, Order::kRowMajor)), Fit::kNot);
}

TEST(Conform, ABoxThatIsLargerThanItsVariableIsAFault) {
  EXPECT_TRUE(FoundField({5, 2}, Order::kColumnMajor, {0, {4, 3}}).Fault());
  EXPECT_TRUE(FoundField({2, 2}, Order::kColumnMajor, {0, {4}}).Fault());
  EXPECT_TRUE(FoundField({2}, Order::kRowMajor, {-1}).Fault());
}

TEST(Conform, TheRunHasTheReferencesCellsInItsOwnType) {
  ExpectedField expected{Side::kOutput, FoundField({4}, Order::kRowMajor)};
  expected.info.fill = UntouchedValue(ElementType::kFloat64);
  const std::array theirs = {1.0, expected.info.fill->Real(), 3.0, 4.0};
  expected.cells.assign(reinterpret_cast<const char*>(theirs.data()), sizeof theirs);
  FieldInfo own = FoundField({}, Order::kRowMajor);
  own.type = ElementType::kFloat32;
  const float value = 7;
  const auto* bytes = reinterpret_cast<const std::byte*>(&value);
  const std::array<const std::byte*, 4> sources = {bytes, bytes, expected.At(2), nullptr};
  const Conformed result = Conform(expected, own, [&](uint64_t cell) { return sources.at(cell); });
  std::array<float, 4> cells{};
  ASSERT_EQ(result.cells.size(), sizeof cells);
  std::memcpy(cells.data(), result.cells.data(), sizeof cells);
  const auto untouched = static_cast<float>(UntouchedValue(ElementType::kFloat32).Real());
  EXPECT_EQ(cells, (std::array{7.0F, untouched, 3.0F, untouched}));
}

}  // namespace
}  // namespace stagescope
