#include "cli/launch.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "cli/installation.hpp"
#include "cli/prepared_reference.hpp"
#include "cli/process.hpp"
#include "cli/terminal.hpp"
#include "trace/claim.hpp"
#include "trace/directory.hpp"
#include "trace/job.hpp"
#include "trace/reader.hpp"

namespace stagescope {
namespace {

// An option matched nothing only if every process says so. False if it was to check something.
bool ReportUnmatched(const std::vector<Process>& processes) {
  std::map<std::string, std::pair<size_t, std::string>> misses;
  size_t reporters = 0;
  for (const Process& process : processes) {
    if (process.ending == Ending::kIdle) continue;
    ++reporters;
    for (const Note& note : process.notes) {
      if (note.kind != Note::Kind::kUnmatched || note.subject == kSplitDifferently) continue;
      ++misses.try_emplace(note.subject, 0, note.message).first->second.first;
    }
  }
  std::erase_if(misses, [&](const auto& miss) { return miss.second.first < reporters; });
  for (const auto& [option, miss] : misses) Warn(Printable(miss.second));
  return !misses.contains("--stop-on") && !misses.contains("--check-device");
}

// Inside a parallel job each rank has its own `run`, and the others may still be writing. None if
// the program was itself a launcher, as torchrun is, which waits for all of its ranks.
std::optional<uint32_t> RankToReview(const std::string& trace, std::string_view run,
                                     const Job& job) {
  if (job.rank_count == 1) return std::nullopt;
  const std::vector<ProcessName> names = ListTrace(trace).processes;
  const auto is_own = [&](const ProcessName& name) {
    return name.run == run && name.rank == job.rank;
  };
  const auto first = std::ranges::find(names, run, &ProcessName::run);
  if (first == names.end()) return job.rank;
  const uint32_t rank = std::ranges::any_of(names, is_own) ? job.rank : first->rank;
  const uint32_t count =
      ReadNativeTrace(trace, ReadDepth::kOutline, rank).processes.front().origin.rank_count;
  return count > job.rank_count ? std::nullopt : std::optional(job.rank);
}

Recording ReviewTrace(const Launch& launch, const RecordSettings& settings,
                      std::optional<uint32_t> rank) {
  if (rank && !settings.filter.KeepsRank(*rank)) return {.succeeded = true};
  const Trace trace = ReadNativeTrace(launch.trace, ReadDepth::kOutline, rank);
  const bool has_checked = ReportUnmatched(trace.processes);
  const auto any_note = [&](Note::Kind kind) {
    return std::ranges::any_of(trace.processes,
                               [kind](const Process& process) { return process.Has(kind); });
  };
  Recording recording{.has_calls = !trace.stages().empty(),
                      .has_findings = any_note(Note::Kind::kFailure)};
  for (const Process& process : trace.processes) {
    for (const Note& note : process.notes) {
      // Those of --against are for its verdict to confirm.
      recording.has_findings |= note.kind == Note::Kind::kLiveFinding && !note.subject.empty();
      if (note.kind == Note::Kind::kInFlight) Warn(PrintableLines(note.message));
    }
    recording.job_was_stopped = recording.job_was_stopped || (process.ending == Ending::kStopped &&
                                                              process.origin.rank_count > 1);
  }
  const bool has_only_checks = settings.check_device && !trace.processes.empty();
  const auto cut = std::ranges::find(trace.processes, Ending::kCutShort, &Process::ending);
  const bool capped = std::ranges::count(trace.processes, Ending::kSizeCap, &Process::ending) > 0;
  if (cut != trace.processes.end()) {
    Warn(Quoted(launch.trace) + " is cut short: " + cut->cut_reason +
         ". What it holds can be read");
  } else if (any_note(Note::Kind::kMisuse)) {
    Warn(Quoted(launch.trace) + " is incomplete, because of the mistakes in the marks");
  } else if (capped && settings.options.contains("stop-on")) {
    Warn("--stop-on ended when " + Quoted(launch.trace) + " reached --max-size");
  } else if (!recording.has_calls && !has_only_checks && !recording.has_findings) {
    std::string why =
        "the program began no stage. Build it with `stagescope wrap`, or mark it. Stages "
        "inside stagescope.record or stagescope_start go to their own trace";
    if (settings.nvtx || settings.kokkos) why = "the program began no range, region or kernel";
    if (settings.filter.text() != FilterText{}) why = "the filters matched no call, or " + why;
    if (settings.level == Level::kOff) why = "the level is off";
    Warn("nothing was recorded: " + why);
  } else {
    recording.succeeded = has_checked;
  }
  return recording;
}

// NVTX and Kokkos load the library that a variable names.
void OfferAsTool(const RecordSettings& settings) {
  if (!settings.nvtx && !settings.kokkos) return;
  const std::string library =
      RequireInstalled(Beside(STAGESCOPE_LIBRARY_DIR) + "/libstagescope_tools.so");
  if (settings.nvtx) setenv("NVTX_INJECTION64_PATH", library.c_str(), 1);
  if (!settings.kokkos) return;
  setenv("KOKKOS_TOOLS_LIBS", library.c_str(), 1);
  setenv("KOKKOS_PROFILE_LIBRARY", library.c_str(), 1);  // Before Kokkos 3.7.
}

}  // namespace

std::string LastLines(const std::string& path) {
  constexpr size_t kShown = 10;
  const File file = File::OpenForReading(path);
  const uint64_t size = std::min<uint64_t>(file.Size(), 4096);
  const std::string text = file.ReadText(file.Size() - size, size);
  const auto lines = SplitUnescaped(Trimmed(text), '\n');
  size_t first = lines.size() - std::min(lines.size(), kShown);
  // Indented lines say little without their headline.
  while (first > 0 && lines[first].starts_with(' ')) --first;
  std::string shown;
  for (const std::string_view line : std::span(lines).subspan(first)) {
    if (!line.empty()) shown += "\n  | " + Printable(line);
  }
  return shown;
}

Recording RecordProgram(Launch launch) {
  const RecordSettings settings = RecordSettings::Parse(launch.options);
  // Before an old trace is replaced, so that a mistyped command loses nothing.
  RequireProgram(launch.words.front(), "run");
  OfferAsTool(settings);
  const PreparedReference reference(launch.options, settings, launch.trace);
  Job job = DetectJob();
  const bool has_siblings = job.id.has_value();
  std::string run_id = std::string(launch.log.empty() ? kLaunchedByRun : kLaunchedByCheck) +
                       job.id.value_or(NewRunId());
  settings.RequireApartFrom(launch.trace);
  job.id = run_id;
  if (has_siblings) run_id = TakeSeat(launch.trace, job, Round::kNext, settings.overwrite);
  PrepareTraceDirectory(launch.trace, RunTag(run_id), job.rank, settings.overwrite);
  if (access(launch.trace.c_str(), W_OK) != 0) throw Error(SystemFailure("write to", launch.trace));

  launch.options = settings.options;
  if (!settings.against.empty()) launch.options["against"] = reference.path();
  // The old trace is gone by now, and what the program's processes find there is their own.
  launch.options.erase("overwrite");
  for (const OptionSpec& spec : kRecordOptions) unsetenv(VariableName(spec.name).c_str());
  for (const auto& [name, value] : launch.options) {
    setenv(VariableName(name).c_str(), value.c_str(), 1);
  }
  setenv("STAGESCOPE_TRACE", std::filesystem::absolute(launch.trace).c_str(), 1);
  setenv(kRunIdVariable, run_id.c_str(), 1);
  setenv(kPreparedVariable,
         ((has_siblings ? "+" : "") + run_id + std::filesystem::absolute(launch.trace).native())
             .c_str(),
         1);
  if (launch.log.empty() && job.rank == 0 && !settings.Alteration().empty())
    Warn(settings.Alteration());
  const int status = Execute(launch);
  const auto is_foreign = [&](const ProcessName& process) { return process.run != RunTag(run_id); };
  if (!has_siblings && std::ranges::any_of(ListTrace(launch.trace).processes, is_foreign)) {
    throw Error("another run has recorded into " + Quoted(launch.trace) +
                " meanwhile. Give each run a trace of its own");
  }
  const std::optional<uint32_t> rank = RankToReview(launch.trace, RunTag(run_id), job);
  Recording recording = ReviewTrace(launch, settings, rank);
  recording.rank = rank;
  // To mpirun, a rank that stops on purpose has failed.
  recording.program_status = recording.job_was_stopped && job.rank_count == 1 ? 0 : status;
  return recording;
}

}  // namespace stagescope
