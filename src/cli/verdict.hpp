#pragma once

#include <functional>
#include <string>

#include "cli/command.hpp"
#include "diff/diff.hpp"

namespace stagescope {

// The options that `diff` and `check` share, and the reports that they ask for.
class VerdictOptions {
 public:
  void Declare(Command& command);
  // Without those for the reports.
  void DeclareComparison(Command& command);
  // Throws Error.
  [[nodiscard]] DiffOptions ForDiff() const { return DiffOptions::Parse(options_); }
  // Runs a command that reads `inputs`, and reports an Error in the forms asked for too.
  [[nodiscard]] int Guarded(std::vector<std::string> inputs,
                            const std::function<int()>& work) const;
  // Prints and writes the reports, and returns the exit status.
  [[nodiscard]] int Report(const Trace& reference, const DiffResult& result) const;

 private:
  Options options_;
  std::string junit_;
  std::string html_;
  bool json_ = false;
};

}  // namespace stagescope
