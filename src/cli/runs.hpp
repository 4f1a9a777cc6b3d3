#pragma once

#include <map>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "cli/launch.hpp"
#include "cli/program_io.hpp"
#include "ledger/notice.hpp"

namespace stagescope {

// The several runs of `check` or `baseline`, each with a trace and a log in one directory. Those
// that are isolated leave the user's files as they found them. Members throw Error.
class Runs {
 public:
  using Variables = std::map<std::string, std::string>;

  // --timeout and --overwrite.
  void Declare(Command& command);
  void Start(std::string directory) { directory_ = std::move(directory); }
  // From now on it is told what each run of a wrapped program prints and writes. It may be null.
  void KeepIoIn(ProgramIo* io) { io_ = io; }

  [[nodiscard]] std::string PathOf(const std::string& name, const char* suffix = ".trace") const {
    return directory_ + "/" + name + suffix;
  }
  // `trace` is PathOf(name) unless it is given. It fails if nothing was recorded.
  Trace Record(const std::string& name, const std::string& command, Options options,
               const Variables& variables = {}, const std::string& trace = "");
  // The same for the reference, which must succeed.
  Trace RecordReference(const std::string& command, const std::string& trace = "");

  struct Twins {
    std::string command;
    const Trace& original;
    Options isolated;
    std::string_view label;       // For kNoiseOption.
    const Trace* port = nullptr;  // For its types.
    Variables variables;
    uint64_t round = 0;  // Later ones only nudge, with other seeds.
  };
  // Runs the twins, writes their noise into `trace`, and removes them.
  void MeasureNoise(const Twins& twins, const std::string& trace);
  // Says what an interruption leaves behind.
  void WarnOfInterruption() const;

  // These three are of the latest run.
  [[nodiscard]] bool has_failed() const { return status_ != 0; }
  [[nodiscard]] bool has_hung() const { return status_ == kTimedOut; }
  [[nodiscard]] std::string Outcome() const;
  // Whether an altered run has written files that could not be put back.
  [[nodiscard]] bool is_spoilt() const { return is_spoilt_; }
  [[nodiscard]] bool overwrites() const { return !overwrite_.empty(); }
  Notices& notices() { return notices_; }

 private:
  Recording Execute(const std::string& name, const std::string& command, Options options,
                    const Variables& variables, const std::string& trace,
                    std::optional<double> timeout);
  Recording ExecuteUnaltered(Launch& launch);
  Recording ExecuteAltered(const std::string& name, Launch& launch);
  [[noreturn]] void Fail(const std::string& name, const std::string& what) const;

  std::string directory_;
  std::optional<double> timeout_;
  Options overwrite_;
  Notices notices_;
  std::vector<std::string> altered_;
  ProgramIo* io_ = nullptr;
  std::vector<std::string> written_;  // By the latest run that was not altered.
  bool is_spoilt_ = false;
  int status_ = 0;
  double longest_seconds_ = 0;
};

// The first of stagescope-check/N that is not there.
std::string NewCheckDirectory();

// Those of the words of some commands that are files.
std::vector<std::string> FilesNamedIn(const std::string& commands);

}  // namespace stagescope
