#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/temporary_path.hpp"
#include "cli/written_file.hpp"

namespace stagescope {

// What one run printed, and the copy of each file that it wrote, by that file's path.
struct RunIo {
  std::string printed;
  std::map<std::string, std::string> files;
};

// A number that a wrapped program only prints or writes to a file is in no field. So this keeps
// what the runs of a check put out, and compares that. Members throw Error.
class ProgramIo {
 public:
  explicit ProgramIo(const std::string& directory)
      : scratch_(TemporaryPath::NewDirectory(directory)) {}

  // A directory that is not there yet, and goes with this.
  [[nodiscard]] std::string NewPath();
  void Keep(const std::string& run, const std::string& log, const std::vector<std::string>& files);
  // Its numbers then show the reference's noise.
  void CountAsTwin(const std::string& run) { twins_.push_back(runs_.at(run)); }

  struct Outcome {
    std::optional<IoDifference> first;
    std::vector<std::string> agreeing;  // If nothing differs: what was compared.
  };
  // Between the run "reference" and this one.
  [[nodiscard]] Outcome Compare(const std::string& run, const Allowance& allowance) const;

 private:
  TemporaryPath scratch_;
  uint64_t paths_ = 0;
  std::map<std::string, RunIo> runs_;
  std::vector<RunIo> twins_;
};

}  // namespace stagescope
