#pragma once

#include <functional>
#include <string>

#include "analysis/diff.hpp"
#include "cli/command.hpp"

namespace stagescope {

// The options that `diff` and `check` share, and the reports that they ask for.
class VerdictOptions {
 public:
  void Declare(Command& command);
  // Without those for the reports.
  void DeclareComparison(Command& command);
  // Throws Error.
  [[nodiscard]] DiffOptions ForDiff() const;
  // Prints and writes the reports, and returns the exit status.
  [[nodiscard]] int Report(const Trace& reference, const DiffResult& result) const;
  // Runs a command, and reports an Error in those forms too before passing it on.
  [[nodiscard]] int Guarded(const std::function<int()>& work) const;

 private:
  std::optional<double> rtol_;
  std::optional<double> atol_;
  std::optional<double> ulp_;
  std::optional<double> compare_py_tolerance_;
  std::string tolerance_json_;
  Options filters_;
  std::string map_;
  std::string junit_;
  std::string html_;
  bool all_ = false;
  bool common_ = false;
  bool halos_ = false;
  bool json_ = false;
};

}  // namespace stagescope
