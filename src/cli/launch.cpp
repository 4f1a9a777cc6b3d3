#include "cli/launch.hpp"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "trace/directory.hpp"
#include "trace/job.hpp"
#include "trace/reader.hpp"

namespace stagescope {
namespace {

constexpr int kSignalStatus = 128;

std::atomic<pid_t> child = 0;

// The terminal sends its signals to the program too; those sent to this process alone are passed
// on.
void PassOn(int signal, siginfo_t* info, void* /*context*/) {
  if (child > 0 && info->si_code != SI_KERNEL) kill(child, signal);
}

// Checked before an old trace is replaced, so that a mistyped command loses nothing.
void RequireProgram(const std::string& program) {
  const char* path = std::getenv("PATH");
  std::vector<std::string> candidates = {program};
  if (program.find('/') == std::string::npos) {
    candidates.clear();
    for (const std::string_view directory :
         SplitUnescaped(path == nullptr ? "/bin:/usr/bin" : path, ':')) {
      candidates.push_back(std::filesystem::path(directory) / program);
    }
  }
  std::error_code ignored;
  for (const std::string& candidate : candidates) {
    if (access(candidate.c_str(), X_OK) == 0 &&
        std::filesystem::is_regular_file(candidate, ignored))
      return;
  }
  if (program.starts_with('-'))
    throw Error("run has no option " + Quoted(program) + ". See --help");
  const bool is_here = std::filesystem::exists(program, ignored);
  throw Error("cannot run " + Quoted(program) + ": " +
              (!is_here ? "there is no such program"
               : access(program.c_str(), X_OK) == 0 && candidates.front() != program
                   ? "it is not on PATH. Write it as " + ShellWord("./" + program)
                   : "it is not executable. Name its interpreter first, or chmod +x it"));
}

int Execute(std::vector<std::string> program) {
  std::vector<char*> arguments;
  arguments.reserve(program.size() + 1);
  for (std::string& word : program) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  for (const int signal : {SIGINT, SIGQUIT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    // One that is ignored, as under nohup, stays ignored for the program.
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler == SIG_IGN) continue;
    action.sa_sigaction = PassOn;
    action.sa_flags = SA_SIGINFO;
    sigaction(signal, &action, nullptr);
  }
  pid_t pid = 0;
  errno = posix_spawnp(&pid, arguments[0], nullptr, nullptr, arguments.data(), environ);
  if (errno != 0) throw Error(SystemFailure("run", program[0]));
  child = pid;
  int status = 0;
  while (waitpid(pid, &status, 0) < 0) {
    if (errno != EINTR) throw Error(SystemFailure("wait for", program[0]));
  }
  child = 0;
  if (!WIFSIGNALED(status)) return WEXITSTATUS(status);
  Warn(fmt::format("{} was killed by signal {} ({})", Quoted(program[0]), WTERMSIG(status),
                   strsignal(WTERMSIG(status))));
  return kSignalStatus + WTERMSIG(status);
}

// An option matched nothing only if every process says so.
void ReportUnmatched(const std::vector<Process>& processes) {
  std::map<std::string, std::pair<size_t, std::string>> misses;
  size_t reporters = 0;
  for (const Process& process : processes) {
    if (process.ending == Ending::kIdle) continue;
    ++reporters;
    for (const Note& note : process.notes) {
      if (note.kind != Note::Kind::kUnmatched) continue;
      ++misses.try_emplace(note.subject, 0, note.message).first->second.first;
    }
  }
  for (const auto& [option, miss] : misses) {
    if (miss.first == reporters) Warn(Printable(miss.second));
  }
}

// Whether the recording succeeded.
bool ReviewTrace(const Launch& launch, const RecordSettings& settings, const Job& job) {
  // Inside a parallel job each rank has its own `run`, and the others may still be writing.
  const bool one_of_many = job.rank_count > 1;
  if (one_of_many && !settings.filter.KeepsRank(job.rank)) return true;
  const Trace trace = ReadNativeTrace(launch.trace, ReadDepth::kOutline,
                                      one_of_many ? std::optional(job.rank) : std::nullopt);
  ReportUnmatched(trace.processes);
  bool succeeded = true;
  for (const Process& process : trace.processes) {
    const auto is_misuse = [](const Note& note) { return note.kind == Note::Kind::kMisuse; };
    if (process.ending == Ending::kCutShort) {
      Warn(Quoted(launch.trace) + " is cut short: " + process.cut_reason +
           ". What it holds can be read");
    } else if (std::ranges::any_of(process.notes, is_misuse)) {
      Warn(Quoted(launch.trace) + " is incomplete, because of the mistakes in the marks above");
    } else {
      continue;
    }
    succeeded = false;
    break;
  }
  if (!trace.stages.empty()) return succeeded;
  std::string why =
      "the program began no stage. Is it marked, and linked to the recorder? Stages "
      "inside stagescope.record or stagescope_start go to their own trace";
  if (settings.filter.text() != FilterText{}) why = "the filters matched no call, or " + why;
  if (settings.level == Level::kOff) why = "the level is off";
  Warn("nothing was recorded: " + why);
  return false;
}

}  // namespace

int RecordProgram(const Launch& launch) {
  const RecordSettings settings = RecordSettings::Parse(launch.options);
  RequireProgram(launch.program.front());
  const Job job = DetectJob();
  const std::string run_id = std::string(kLaunchedByRun) + job.id.value_or(NewRunId());
  PrepareTraceDirectory(launch.trace, RunTag(run_id), settings.overwrite);
  if (access(launch.trace.c_str(), W_OK) != 0) throw Error(SystemFailure("write to", launch.trace));

  for (const OptionSpec& spec : kRecordOptions) unsetenv(VariableName(spec.name).c_str());
  for (const auto& [name, value] : launch.options) {
    // The old trace is gone by now, and what the program's processes find there is their own.
    if (name != "overwrite") setenv(VariableName(name).c_str(), value.c_str(), 1);
  }
  setenv("STAGESCOPE_TRACE", std::filesystem::absolute(launch.trace).c_str(), 1);
  setenv(kRunIdVariable, run_id.c_str(), 1);
  const int status = Execute(launch.program);
  const bool recorded = ReviewTrace(launch, settings, job);
  if (status != 0) return status;
  return recorded ? kSuccess : kUnusable;
}

}  // namespace stagescope
