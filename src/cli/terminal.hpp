#pragma once

#include <chrono>
#include <string_view>

#include "base/progress.hpp"

namespace stagescope {

// Writes to standard output. Throws Error if it cannot.
void Print(std::string_view text);
// Writes "stagescope: MESSAGE" to standard error.
void Warn(std::string_view message) noexcept;

// Appears on standard error, if that is a terminal, once the work has taken half a second, and is
// wiped at the end.
class ProgressBar {
 public:
  explicit ProgressBar(std::string_view verb);
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  Progress& progress() { return progress_; }

 private:
  void Draw(uint64_t done, uint64_t total);

  std::string_view verb_;
  std::chrono::steady_clock::time_point next_draw_;
  bool drawn_ = false;
  Progress progress_;
};

}  // namespace stagescope
