#pragma once

#include <cstdint>
#include <string>
#include <vector>

// What one call of a wrapped routine read and assigned, in order. `check --locate` has each program
// write it, and removes it again.
namespace stagescope {

// Names the file. The call is that of --stop-after.
inline constexpr const char* kStatementsVariable = "STAGESCOPE_STATEMENTS_";

struct Step {
  enum class Kind : uint8_t { kRead, kStore, kScalar, kBegin };
  static constexpr uint32_t kNoText = ~uint32_t{0};

  uint64_t address = 0;
  double value = 0;
  int64_t cell = -1;             // In the variable, if that is known.
  uint32_t statement = kNoText;  // These two are indices of `texts`.
  uint32_t variable = kNoText;
  Kind kind = Kind::kRead;
};

struct StatementLog {
  std::vector<std::string> texts;
  std::vector<Step> steps;  // Those before the one of kBegin are the caller's.
  bool is_cut = false;      // The call went on beyond the most that is kept.

  // Both throw Error.
  void Write(const std::string& path) const;
  static StatementLog Read(const std::string& path);
};

}  // namespace stagescope
