#include <deque>
#include <filesystem>

#include <unistd.h>
#include <fstream>
#include <sstream>
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "cli/file_guard.hpp"
#include "cli/launch.hpp"
#include "cli/outputs.hpp"
#include "cli/temporary_path.hpp"
#include "cli/terminal.hpp"
#include "cli/verdict.hpp"
#include "diff/self_check.hpp"
#include "formats/open.hpp"
#include "match/pairing.hpp"
#include "match/reconcile.hpp"
#include "trace/job.hpp"

namespace stagescope {
namespace {

namespace fs = std::filesystem;

struct CheckArguments {
  std::string reference;
  std::string port;
  std::string directory;
  std::optional<double> timeout;
  Options overwrite;
  VerdictOptions verdict;
};

std::string NewDirectory() {
  for (int number = 1;; ++number) {
    const std::string path = "stagescope-check/" + std::to_string(number);
    if (!fs::exists(path)) return path;
    if (fs::exists(path + "/saved")) {
      Warn("another check is running, or was killed before it had put back the files in " +
           Quoted(path + "/saved"));
    }
  }
}

// No command is a directory, or a file that cannot be executed.
bool IsTrace(const std::string& text) {
  std::error_code ignored;
  return fs::is_directory(text, ignored) ||
         (fs::is_regular_file(text, ignored) && access(text.c_str(), X_OK) != 0) ||
         fs::is_directory(text.substr(0, text.rfind(':')), ignored);
}

std::vector<std::string> FilesNamedIn(const CheckArguments& given) {
  std::vector<std::string> files = {given.reference};
  std::istringstream words(given.reference + " " + given.port);
  for (std::string word; words >> word;) {
    if (std::error_code ignored; fs::is_regular_file(word, ignored)) files.push_back(word);
  }
  return files;
}

// A program goes on when its recording fails, and on a full disk even the message is lost.
void RequireRecorderCouldWrite(const Launch& launch) {
  std::ifstream log(launch.log);
  for (std::string line; std::getline(log, line);) {
    const size_t start = line.find("stagescope: cannot write ");
    if (start != std::string::npos)
      throw Error(Printable(line.substr(start + 12, line.find(". Recording stops") - start - 12)));
  }
  const TemporaryPath probe(launch.trace + "/room");
  File::OpenForWriting(probe.path()).Append(std::string(2 * kChunkBytes, '\0'));
}

class Checker {
 public:
  explicit Checker(const CheckArguments& given)
      : given_(given),
        options_(given.verdict.ForDiff()),
        directory_(given.directory.empty() ? NewDirectory() : given.directory) {}

  int Run() try {
    const bool recorded = IsTrace(given_.reference);
    for (const char* name : {"port", "ordinary", "again", "jittered"})
      RequireApart({PathOf(name, ".trace"), PathOf(name, ".log")}, FilesNamedIn(given_));
    const Trace& reference =
        recorded ? traces_.emplace_back(OpenTrace(given_.reference)) : Require("reference", {});
    isolated_ = {{"against", reference.path}, {"isolate", "1"}, {"map", kNoMapping}};
    if (!recorded) MeasureNoiseOnReference(reference);
    if (!options_.mapping.path.empty()) isolated_["map"] = options_.mapping.path;
    const Trace* port = &RecordPort("port", isolated_);
    const bool is_out_of_step = !has_port_hung_ && WasIsolatedOutOfStep(reference, *port);
    if (is_out_of_step) {
      RecordPort("ordinary", ordinary_);
      variables_[kEarlierRunVariable] = fs::absolute(PathOf("ordinary", ".trace"));
      isolated_["overwrite"] = "1";
      if (!has_port_hung_) port = &RecordPort("port", isolated_);
    }
    if (recorded && !has_port_hung_ && !port->captures().empty()) MeasureNoiseOnPort(*port);
    // It is the one that leaves the port's own files, and that shows whether the port fails.
    if (!has_port_hung_ && (!is_out_of_step || is_spoilt_)) RecordPort("ordinary", ordinary_);

    DiffResult result = Diff(reference, *port, options_, ProgressBar("comparing").progress());
    result.notices.insert(result.notices.begin(), notices_.begin(), notices_.end());
    result.notices.push_back({Notice::Kind::kKeptIn, {ShellWord(directory_)}});
    return given_.verdict.Report(reference, result);
  } catch (const Interruption&) {
    const char* files = is_spoilt_ ? ". Do not trust the files that they wrote"
                                   : ". The files that they wrote have been put back";
    Warn(altered_.empty()
             ? "interrupted, before any run had altered values"
             : "interrupted. These runs had altered values: " + Join(altered_, ", ") + files);
    throw;
  }

 private:
  [[nodiscard]] Options Jittered() const {
    Options options = isolated_;
    options["jitter"] = "1";
    return options;
  }

  void MeasureNoiseOnReference(const Trace& reference) {
    const Trace& again = Require("again", isolated_);
    options_.noise = {&again, &Record("jittered", given_.reference, Jittered())};
    notices_ = ReviewReference(reference, again, *options_.noise.back());
    if (is_spoilt_) Require("ordinary", ordinary_);
  }

  // For when there is no program for the reference. A race in the port must not count as noise.
  void MeasureNoiseOnPort(const Trace& port) {
    Progress unused;
    const DiffResult repeat = Diff(port, Record("again", given_.port, isolated_), {}, unused);
    if (repeat.findings.empty()) {
      options_.noise = {&Record("jittered", given_.port, Jittered())};
      return;
    }
    const CallId call = repeat.PairOf(repeat.findings.front().result).run_capture().call;
    notices_.push_back({Notice::Kind::kPortNotReproducible, {repeat.run->SelectorOf(call).Text()}});
  }

  // Isolation pairs calls as they come, so after an extra one it hands out the wrong values.
  [[nodiscard]] bool WasIsolatedOutOfStep(const Trace& reference, const Trace& port) const {
    const Reconciled traces = Reconcile(reference, port, {}, options_.mapping, Filter(), false);
    return port.IsWhole() && PairCalls(*traces.reference, *traces.run, Filter()).needed_hindsight;
  }

  [[nodiscard]] std::string PathOf(const std::string& name, const char* suffix) const {
    return directory_ + "/" + name + suffix;
  }

  [[nodiscard]] std::string Outcome() const {
    return status_ == kTimedOut ? "did not end within the --timeout of " +
                                      ShortestText(given_.timeout.value_or(0)) + " s"
                                : "exited with status " + std::to_string(status_);
  }

  // The command and what it printed stay out of the error, which goes into reports.
  [[noreturn]] void Fail(const std::string& name, const std::string& what) const {
    const std::string log = PathOf(name, ".log");
    if (const std::string lines = LastLines(log); !lines.empty())
      Warn(Quoted(log) + " ends:" + lines);
    throw Error("the run " + Quoted(name) + " " + what + "; what it printed is in " + Quoted(log));
  }

  Recording RecordAltered(const std::string& name, Launch& launch) {
    const CaughtSignals caught;
    FileGuard guard(directory_ + "/saved", launch);
    std::exception_ptr failure;
    Recording recording;
    try {
      recording = RecordProgram(launch);
      if (!recording.succeeded) RequireRecorderCouldWrite(launch);
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    const bool is_whole = guard.PutBack();
    is_spoilt_ = is_spoilt_ || !is_whole;
    altered_.push_back(Quoted(name));
    if (!is_whole) {
      Warn("the run " + Quoted(name) +
           " did not keep LD_PRELOAD, so the files that it wrote hold altered values until an "
           "ordinary run replaces them");
    }
    if (const int signal = CaughtSignals::interruption(); signal != 0) throw Interruption(signal);
    if (failure) std::rethrow_exception(failure);
    return recording;
  }

  const Trace& Record(const std::string& name, const std::string& command, Options options) {
    Warn("recording " + name + ": " + Printable(command));
    options.insert(given_.overwrite.begin(), given_.overwrite.end());
    const bool is_altered = options.contains("isolate");
    Launch launch{{{"sh", "-c", command}, variables_, PathOf(name, ".log"), given_.timeout},
                  PathOf(name, ".trace"),
                  std::move(options)};
    const Recording recording = is_altered ? RecordAltered(name, launch) : RecordProgram(launch);
    if (!is_altered && !recording.succeeded) RequireRecorderCouldWrite(launch);
    status_ = recording.program_status;
    if (!recording.has_calls) Fail(name, "recorded nothing, and " + Outcome());
    return traces_.emplace_back(OpenTrace(launch.trace));
  }

  const Trace& RecordPort(const std::string& name, Options options) {
    const Trace& trace = Record(name, given_.port, std::move(options));
    has_port_hung_ = status_ == kTimedOut;
    if (status_ != 0 && options_.gaps.empty()) {
      options_.gaps.push_back(
          {.kind = Gap::Kind::kPortFailed, .name = PathOf(name, ".log"), .detail = Outcome()});
    }
    return trace;
  }

  const Trace& Require(const std::string& name, Options options) {
    const Trace& trace = Record(name, given_.reference, std::move(options));
    if (status_ != 0) Fail(name, Outcome());
    return trace;
  }

  const CheckArguments& given_;
  DiffOptions options_;
  std::string directory_;
  Options isolated_;
  Options ordinary_ = {{"level", "summary"}, {"overwrite", "1"}};
  std::map<std::string, std::string> variables_;
  std::deque<Trace> traces_;
  Notices notices_;
  std::vector<std::string> altered_;
  bool is_spoilt_ = false;  // An altered run has written files that could not be put back.
  bool has_port_hung_ = false;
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
  command.Path("--reference", "COMMAND", given->reference,
               "A shell command, or a trace of the reference");
  command.Path("--port", "COMMAND", given->port, "The shell command to judge");
  command.Path("-o", "DIR", given->directory,
               "Where the traces go; by default a new stagescope-check/N");
  command.Option(
      "--timeout", "SECONDS", "End a run that takes longer", [given](const std::string& text) {
        given->timeout = ParseNumber<double>(text);
        if (!(given->timeout > 0))
          throw Error("--timeout is " + Quoted(text) + "; it takes seconds, such as 600");
      });
  command.RecordOption(kRecordOptions.front(), given->overwrite);
  given->verdict.Declare(command);
  return [given] {
    return given->verdict.Guarded(FilesNamedIn(*given), [&] {
      if (given->reference.empty() || given->port.empty()) {
        throw Error(
            "check needs both programs: stagescope check --reference 'COMMAND' --port 'COMMAND'");
      }
      return Checker(*given).Run();
    });
  };
}

}  // namespace stagescope
