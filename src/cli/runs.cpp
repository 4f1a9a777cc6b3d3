#include "cli/runs.hpp"

#include <chrono>
#include <deque>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/enum_words.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "cli/file_guard.hpp"
#include "cli/temporary_path.hpp"
#include "cli/terminal.hpp"
#include "diff/noise_trace.hpp"
#include "formats/open.hpp"
#include "match/conformed_run.hpp"

namespace stagescope {
namespace {

namespace fs = std::filesystem;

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

}  // namespace

std::string NewCheckDirectory() {
  for (int number = 1;; ++number) {
    const std::string path = "stagescope-check/" + std::to_string(number);
    if (!fs::exists(path)) return path;
    if (fs::exists(path + "/saved")) {
      Warn("another check is running, or was killed before it had put back the files in " +
           Quoted(path + "/saved"));
    }
  }
}

std::vector<std::string> FilesNamedIn(const std::string& commands) {
  std::vector<std::string> files;
  std::istringstream words(commands);
  for (std::string word; words >> word;) {
    if (std::error_code ignored; fs::is_regular_file(word, ignored)) files.push_back(word);
  }
  return files;
}

void Runs::Declare(Command& command) {
  command.Option(
      "--timeout", "SECONDS", "End a run that takes longer", [this](const std::string& text) {
        timeout_ = ParseReal(text);
        if (!(timeout_ > 0))
          throw Error("--timeout is " + Quoted(text) + "; it takes seconds, such as 600");
      });
  command.RecordOption(RecordOptionNamed("overwrite"), overwrite_);
}

std::string Runs::Outcome() const {
  if (!has_hung()) return "exited with status " + std::to_string(status_);
  return timeout_ ? "did not end within the --timeout of " + ShortestText(*timeout_) + " s"
                  : "did not end";
}

// The command and what it printed stay out of the error, which goes into reports.
void Runs::Fail(const std::string& name, const std::string& what) const {
  const std::string log = PathOf(name, ".log");
  if (const std::string lines = LastLines(log); !lines.empty())
    Warn(Quoted(log) + " ends:" + lines);
  throw Error("the run " + Quoted(name) + " " + what + "; what it printed is in " + Quoted(log));
}

void Runs::WarnOfInterruption() const {
  const char* files = is_spoilt_ ? ". Do not trust the files that they wrote"
                                 : ". The files that they wrote have been put back";
  Warn(altered_.empty()
           ? "interrupted, before any run had altered values"
           : "interrupted. These runs had altered values: " + Join(altered_, ", ") + files);
}

Recording Runs::ExecuteUnaltered(Launch& launch) {
  std::optional<FileGuard> guard;
  if (io_ != nullptr) guard.emplace(io_->NewPath(), launch).OnlyList();
  const auto start = std::chrono::steady_clock::now();
  const Recording recording = RecordProgram(launch);
  if (!recording.succeeded) RequireRecorderCouldWrite(launch);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  longest_seconds_ = std::max(longest_seconds_, taken.count());
  if (guard) written_ = guard->Written();
  return recording;
}

Recording Runs::ExecuteAltered(const std::string& name, Launch& launch) {
  const CaughtSignals caught;
  FileGuard guard(directory_ + "/saved", launch);
  std::exception_ptr failure;
  Recording recording;
  try {
    recording = RecordProgram(launch);
    if (!recording.succeeded) RequireRecorderCouldWrite(launch);
    if (io_ != nullptr) io_->Keep(name, launch.log, guard.Written());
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

Recording Runs::Execute(const std::string& name, const std::string& command, Options options,
                        const Variables& variables, const std::string& trace,
                        std::optional<double> timeout) {
  Warn("recording " + name + ": " + Printable(command));
  options.insert(overwrite_.begin(), overwrite_.end());
  const bool is_altered = options.contains("isolate");
  Launch launch{{{"sh", "-c", command}, variables, PathOf(name, ".log"), timeout},
                trace.empty() ? PathOf(name) : trace,
                std::move(options)};
  const Recording recording = is_altered ? ExecuteAltered(name, launch) : ExecuteUnaltered(launch);
  status_ = recording.program_status;
  return recording;
}

Trace Runs::Record(const std::string& name, const std::string& command, Options options,
                   const Variables& variables, const std::string& trace) {
  const bool is_altered = options.contains("isolate");
  if (!Execute(name, command, std::move(options), variables, trace, timeout_).has_calls)
    Fail(name, "recorded nothing, and " + Outcome());
  Trace recorded = OpenTrace(trace.empty() ? PathOf(name) : trace);
  // Marks say what the results are, so the files of a marked reference are not copied.
  if (name == "reference" && !IsWrapped(recorded)) io_ = nullptr;
  if (io_ != nullptr && !is_altered) io_->Keep(name, PathOf(name, ".log"), written_);
  return recorded;
}

Trace Runs::RecordReference(const std::string& command, const std::string& trace) {
  Trace reference = Record("reference", command, {}, {}, trace);
  if (has_failed()) Fail("reference", Outcome());
  return reference;
}

void Runs::MeasureNoise(const Twins& twins, const std::string& trace) {
  using enum Twin::Kind;
  const bool is_of_port = twins.label == kNoiseOfPort;
  Options options = twins.isolated;
  options["level"] = "summary";
  options["overwrite"] = "1";
  // A loop that ends when a sum stops growing never ends while it rounds upward.
  const std::optional<double> patience =
      timeout_ || longest_seconds_ == 0 ? timeout_ : 20 + (50 * longest_seconds_);
  const TemporaryPath scratch(PathOf("twins", ""));
  std::deque<Trace> traces;
  std::vector<TwinRun> runs;
  const auto run = [&](const Twin& twin) {
    const std::string name = (is_of_port ? "port-" : "") + WordOf(twin.kind);
    const std::string path = scratch.path() + "/" + std::to_string(traces.size());
    Variables variables = twins.variables;
    variables[kTwinVariable] = twin.Text();
    if (twins.port != nullptr) variables[kPortTraceVariable] = fs::absolute(twins.port->path);
    const bool has_calls =
        Execute(name, twins.command, options, variables, path, patience).has_calls;
    if (has_calls) runs.push_back({twin, &traces.emplace_back(OpenTrace(path))});
    // A program that validates itself may fail at its very end, with all its stages done.
    if (has_calls &&
        (!has_failed() || (!has_hung() && traces.back().IsWhole() &&
                           traces.back().captures().size() >= twins.original.captures().size()))) {
      if (!is_of_port && io_ != nullptr) io_->CountAsTwin(name);
      fs::remove(PathOf(name, ".log"));
      return;
    }
    notices_.push_back(
        {Notice::Kind::kFailedTwin, {name, Outcome(), ShellWord(PathOf(name, ".log"))}});
  };
  const uint64_t seed = 2 * (twins.round + is_of_port);
  for (const Twin::Kind kind : {kPlus, kMinus}) run({kind, seed});
  if (twins.round == 0) run({kUp, seed});
  // The mode does not reach a GPU, so there the nudges must do.
  if (twins.round > 0 ||
      (!has_failed() && !runs.empty() && IsRepeatOf(twins.original, *runs.back().trace))) {
    for (const Twin::Kind kind : {kPlus, kMinus}) run({kind, seed + 1});
  }
  if (twins.round == 0) run({kDown, seed});
  if (!is_of_port && !runs.empty() && !runs.front().twin.rounds()) {
    std::vector<std::string> stages =
        StagesThatDifferUnprompted(twins.original, *runs.front().trace, true);
    if (!stages.empty()) notices_.push_back({Notice::Kind::kUnrecordedState, std::move(stages)});
  }
  const std::string precision = options.contains("precision") ? options.at("precision") : "";
  WriteNoiseTrace(twins.original, runs, {precision, twins.port}, twins.label, trace,
                  ProgressBar("measuring noise").progress());
}

}  // namespace stagescope
