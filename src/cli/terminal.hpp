#pragma once

#include <chrono>
#include <iosfwd>
#include <string>
#include <string_view>

#include "base/progress.hpp"

namespace stagescope {

// Writes to standard output. Throws Error if it cannot.
void Print(std::string_view text);
// Writes "stagescope: MESSAGE" to standard error.
void Warn(std::string_view message) noexcept;

// All throw Error. RequireWritable accepts an empty path.
void WriteFile(const std::string& path, std::string_view text);
void WriteFile(const std::string& path, const std::function<void(std::ostream&)>& write);
void RequireWritable(const std::string& path);

// Appears on standard error, if that is a terminal, once the work has taken half a second, and is
// wiped at the end.
class ProgressBar {
 public:
  enum class Unit : uint8_t { kBytes, kRuns };

  explicit ProgressBar(std::string_view verb, Unit unit = Unit::kBytes);
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  Progress& progress() { return progress_; }

 private:
  void Draw(uint64_t done, uint64_t total);

  std::string_view verb_;
  Unit unit_;
  std::chrono::steady_clock::time_point next_draw_;
  bool drawn_ = false;
  Progress progress_;
};

}  // namespace stagescope
