#pragma once

#include <cstdint>
#include <string>
#include <vector>

// What a wrapped program read and assigned, in order. `check --locate` has each program write it,
// and removes it again.
namespace stagescope {

// Names the file. It is written in the call of --stop-after, or with the second at the program's
// end.
inline constexpr const char* kStatementsVariable = "STAGESCOPE_STATEMENTS_";
inline constexpr const char* kToTheEndVariable = "STAGESCOPE_STATEMENTS_TO_THE_END_";

struct Step {
  enum class Kind : uint8_t { kRead, kTest, kStore, kScalar, kBegin };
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
  std::vector<Step> steps;    // Those before the one of kBegin are the caller's.
  uint64_t first_recent = 0;  // Those before it are of earlier calls.
  bool is_whole = false;      // None is missing since the program's start.

  // Both throw Error.
  void Write(const std::string& path) const;
  static StatementLog Read(const std::string& path);
};

}  // namespace stagescope
