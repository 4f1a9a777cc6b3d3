#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "trace/settings.hpp"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace stagescope {

// Exit statuses.
inline constexpr int kSuccess = 0;
inline constexpr int kFinding = 1;
inline constexpr int kUnusable = 2;

// Declares one subcommand. It wraps CLI11, which is slow to compile, so that only one file includes
// it. The variables that it is given must outlive the parse.
class Command {
 public:
  Command(CLI::App& app, std::vector<std::string> after_dashes)
      : app_(app), after_dashes_(std::move(after_dashes)) {}

  void Describe(const std::string& summary, const std::string& examples);
  void Argument(const std::string& name, std::string& value, const std::string& help,
                bool required = true);
  void Arguments(const std::string& name, std::vector<std::string>& values,
                 const std::string& help);
  void Switch(const std::string& flag, bool& value, const std::string& help);
  void Option(const std::string& flag, const std::string& placeholder, const std::string& help,
              const std::function<void(const std::string&)>& take, bool repeatable = false);
  // Takes every word up to the next option.
  void List(const std::string& flag, const std::string& placeholder,
            std::vector<std::string>& values, const std::string& help);
  void Path(const std::string& flag, const std::string& placeholder, std::string& value,
            const std::string& help);
  void Count(const std::string& flag, uint64_t& value, const std::string& help);
  // One of trace/option_tables.hpp. A list that is given again grows.
  void RecordOption(const OptionSpec& spec, Options& options);
  // --stage, --field, --rank and --calls.
  void FilterOptions(Options& options);

  [[nodiscard]] const std::vector<std::string>& after_dashes() const { return after_dashes_; }

 private:
  CLI::App& app_;
  std::vector<std::string> after_dashes_;
};

// With `json`, an Error that `work` throws is also printed as the command's one object.
int WithJsonErrors(bool json, const std::function<int()>& work);

// Each declares its options, and returns what runs the command and gives its exit status.
using Action = std::function<int()>;
Action DefineRun(Command& command);
Action DefineWrap(Command& command);
Action DefineDiff(Command& command);
Action DefineCheck(Command& command);
Action DefineBaseline(Command& command);
Action DefineNan(Command& command);
Action DefineLineage(Command& command);
Action DefineProfile(Command& command);
Action DefineSweep(Command& command);
Action DefineShow(Command& command);
Action DefineVerify(Command& command);
Action DefineConvert(Command& command);
Action DefineDevices(Command& command);
Action DefineConfig(Command& command);
Action DefineCompletion(Command& command);
Action DefineDebug(Command& command);
Action DefineView(Command& command);
Action DefineShell(Command& command);
Action DefineDoctor(Command& command);
// For the gdb extension alone, which writes a line of JSON and the field's memory to its input.
int PrintLiveField();

}  // namespace stagescope
