#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/field.hpp"

// What summaries tell of NaN and Inf. The recorder's --stop-on and the search for origins share it.
namespace stagescope {

inline constexpr std::array kSpecialNames = {"NaN", "+Inf", "-Inf"};
// As options and JSON spell them.
inline constexpr std::array kSpecialWords = {"nan", "+inf", "-inf"};

// Arithmetic turns one infinity into the other, so the two are followed together.
enum Family : uint8_t { kNanFamily, kInfFamily, kFamilies };

inline Family FamilyOf(Special kind) { return kind == kNan ? kNanFamily : kInfFamily; }
Summary::SpecialCells CellsOf(const Summary& summary, Family family);

// How often broadcasting repeats each cell of `from` in `to`; 0 if it does not broadcast.
uint64_t BroadcastFactor(const Shape& from, const Shape& to);
bool InHalo(const FieldInfo& field, const Index& index);
uint64_t HaloCells(const FieldInfo& field);
// Whether the count and the first cell are those of whole planes at the edges, or of a triangle
// of -Inf.
bool LooksLikePadding(const FieldInfo& field, const Summary& summary, Family family);

// The special values that a program uses on purpose: `--expect`, and fill values.
class Expectations {
 public:
  enum class Scope : uint8_t {
    kNone,
    kFirstCells,  // Those that the field starts with. Any further cell is unexpected.
    kAllCells,
  };

  Expectations() = default;
  // A comma-separated list of [STAGE:]FIELD[=KIND]. Throws Error.
  explicit Expectations(std::string_view text);

  [[nodiscard]] Scope ScopeOf(std::string_view path, const FieldInfo& field, Special kind) const;
  // The entries that name none of `fields`.
  [[nodiscard]] std::vector<std::string> Unmatched(const std::vector<std::string>& stages,
                                                   const std::vector<std::string>& fields) const;

 private:
  struct Entry {
    std::string text;
    std::optional<std::string> stage;
    std::string field;
    std::array<bool, kSpecialKinds> kinds = {true, true, true};
  };
  std::vector<Entry> entries_;
};

// A name as an entry of Expectations must spell it.
std::string ExpectationName(std::string_view name);

}  // namespace stagescope
