#include <deque>
#include <filesystem>

#include "analysis/self_check.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "cli/launch.hpp"
#include "cli/terminal.hpp"
#include "cli/verdict.hpp"
#include "formats/open.hpp"
#include "serialbox/index.hpp"

namespace stagescope {
namespace {

namespace fs = std::filesystem;

struct CheckArguments {
  std::string reference;
  std::string port;
  std::string directory;
  Options overwrite;
  VerdictOptions verdict;
};

std::string NewDirectory() {
  for (int number = 1;; ++number) {
    const std::string path = "stagescope-check/" + std::to_string(number);
    if (!fs::exists(path)) return path;
  }
}

// No command is a directory or an index.
bool IsTrace(const std::string& text) {
  std::error_code ignored;
  return fs::is_directory(text, ignored) || serialbox::LocationOfIndex(text) ||
         fs::is_directory(text.substr(0, text.rfind(':')), ignored);
}

class Checker {
 public:
  explicit Checker(const CheckArguments& given)
      : given_(given),
        options_(given.verdict.ForDiff()),
        directory_(given.directory.empty() ? NewDirectory() : given.directory) {}

  int Run() {
    const bool recorded = IsTrace(given_.reference);
    const Trace& reference = recorded ? traces_.emplace_back(OpenTrace(given_.reference))
                                      : Require("reference", given_.reference, {});
    Options isolated = {{"against", reference.path}, {"isolate", "1"}};
    Options jittered = isolated;
    jittered["jitter"] = "1";
    std::vector<std::string> notes;
    if (!recorded) {
      const Trace& again = Require("again", given_.reference, isolated);
      options_.noise = {&again, &Record("jittered", given_.reference, jittered)};
      notes = ReviewReference(reference, again, *options_.noise.back());
    }
    if (!options_.mapping.path.empty()) isolated["map"] = jittered["map"] = options_.mapping.path;
    const Trace& port = Record("port", given_.port, isolated);
    const int port_status = status_;
    if (recorded && !port.captures.empty()) MeasureNoiseOnPort(port, isolated, jittered, notes);

    DiffResult result = Diff(reference, port, options_, ProgressBar("comparing").progress());
    if (port_status != 0) {
      result.gaps.push_back({.kind = Gap::Kind::kDoubt,
                             .detail = "the port exited with status " +
                                       std::to_string(port_status) + "; see " +
                                       Quoted(Log("port"))});
      result.Conclude();
    }
    result.notes.insert(result.notes.begin(), notes.begin(), notes.end());
    result.notes.push_back("the traces and what the programs printed are in " +
                           ShellWord(directory_));
    return given_.verdict.Report(reference, result);
  }

 private:
  // For when there is no program for the reference. A race in the port must not count as noise.
  void MeasureNoiseOnPort(const Trace& port, const Options& isolated, const Options& jittered,
                          std::vector<std::string>& notes) {
    Progress unused;
    const DiffResult repeat = Diff(port, Record("again", given_.port, isolated), {}, unused);
    if (repeat.findings.empty()) {
      options_.noise = {&Record("jittered", given_.port, jittered)};
      return;
    }
    const CallId call = repeat.PairOf(repeat.findings.front().result).run_capture().call;
    notes.push_back("the port is not reproducible, starting at " +
                    repeat.run->SelectorOf(call).Text() + ", so no noise was measured on it");
  }

  [[nodiscard]] std::string Log(const std::string& name) const {
    return directory_ + "/" + name + ".log";
  }

  [[nodiscard]] Error Failure(const std::string& name, const std::string& command,
                              const std::string& what) const {
    return Error{Quoted(command) + " " + what + "; what it printed is in " + Quoted(Log(name)) +
                 LastLines(Log(name))};
  }

  const Trace& Record(const std::string& name, const std::string& command, Options options) {
    Warn("recording " + name + ": " + Printable(command));
    options.insert(given_.overwrite.begin(), given_.overwrite.end());
    const Launch launch{
        {"sh", "-c", command}, directory_ + "/" + name + ".trace", std::move(options), Log(name)};
    const Recording recording = RecordProgram(launch);
    status_ = recording.program_status;
    if (!recording.has_calls) {
      throw Failure(name, command,
                    "recorded nothing, and exited with status " + std::to_string(status_));
    }
    return traces_.emplace_back(OpenTrace(launch.trace));
  }

  const Trace& Require(const std::string& name, const std::string& command, Options options) {
    const Trace& trace = Record(name, command, std::move(options));
    if (status_ != 0) throw Failure(name, command, "exited with status " + std::to_string(status_));
    return trace;
  }

  const CheckArguments& given_;
  DiffOptions options_;
  std::string directory_;
  std::deque<Trace> traces_;
  int status_ = 0;
};

}  // namespace

Action DefineCheck(Command& command) {
  const auto given = std::make_shared<CheckArguments>();
  command.Describe("Run a reference and its port, and name every stage of the port that is wrong",
                   "  stagescope check --reference 'python model.py' --port './model --gpu'\n"
                   "  stagescope check --reference cpu.trace --port ./model --junit report.xml\n\n"
                   "Exit status: 0 identical or equivalent; 1 suspect, wrong or incomplete;\n"
                   "2 the reference failed, or there is nothing to compare.");
  const auto into = [](std::string& value) {
    return [&value](const std::string& text) { value = text; };
  };
  command.Option("--reference", "COMMAND", "A shell command, or a trace of the reference",
                 into(given->reference));
  command.Option("--port", "COMMAND", "The shell command to judge", into(given->port));
  command.Option("-o", "DIR", "Where the traces go; by default a new stagescope-check/N",
                 into(given->directory));
  command.RecordOption(kRecordOptions.front(), given->overwrite);
  given->verdict.Declare(command);
  return [given] {
    return given->verdict.Guarded([&] {
      if (given->reference.empty() || given->port.empty()) {
        throw Error(
            "check needs both programs: stagescope check --reference 'COMMAND' --port 'COMMAND'");
      }
      return Checker(*given).Run();
    });
  };
}

}  // namespace stagescope
