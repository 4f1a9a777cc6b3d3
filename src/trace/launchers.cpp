// Which launcher started this process, and as which rank of which job.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "trace/directory.hpp"
#include "trace/job.hpp"

namespace stagescope {
namespace {

struct Launcher {
  const char* rank;
  const char* rank_count;
  std::vector<const char*> id;
  // MPICH's Hydra sets no id, but tells its proxy on each host where mpiexec listens.
  const char* id_option = nullptr;
};

// In the order in which they are usually nested, the innermost first.
std::vector<Launcher> Launchers() {
  return {
      {"RANK", "WORLD_SIZE", {"TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT", "MASTER_PORT"}},
      {"OMPI_COMM_WORLD_RANK",
       "OMPI_COMM_WORLD_SIZE",
       {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"}},
      {"PMI_RANK", "PMI_SIZE", {"PMI_KVSNAME", "PMI_JOBID"}, "--control-port"},
      {"SLURM_PROCID",
       "SLURM_STEP_NUM_TASKS",
       {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"}}};
}

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// Empty for a process that is gone, or is another user's.
std::string ProcessFile(const std::string& process, const char* name) {
  constexpr size_t kMostBytes = size_t{256} << 10U;
  try {
    return File::OpenForReading("/proc/" + process + "/" + name).ReadText(0, kMostBytes);
  } catch (const Error&) {
    return "";
  }
}

// A column of /proc/PID/stat, numbered as in proc(5). The second may hold blanks.
std::string StatusColumn(const std::string& process, size_t column) {
  const std::string status = ProcessFile(process, "stat");
  const auto columns = SplitUnescaped(std::string_view(status).substr(status.rfind(')') + 1), ' ');
  return column - 2 < columns.size() ? std::string(columns[column - 2]) : "";
}

struct Candidate {
  Job job;
  size_t depth = 0;  // The ancestors that have the same rank.
};

std::optional<Candidate> AsRankOf(const Launcher& launcher) {
  constexpr size_t kParentColumn = 4;
  constexpr size_t kStartColumn = 22;
  const auto rank = ParseNumber<uint32_t>(Variable(launcher.rank));
  const auto count = ParseNumber<uint32_t>(Variable(launcher.rank_count));
  if (!rank || !count || *rank >= *count) return std::nullopt;
  const auto has_this_rank = [&](const std::string& process) {
    const auto variables = NullTerminatedWords(ProcessFile(process, "environ"));
    return std::ranges::all_of(
        std::array{launcher.rank, launcher.rank_count}, [&](const char* name) {
          return std::ranges::count(variables, std::string(name) + "=" + Variable(name)) > 0;
        });
  };
  Candidate found{{.rank = *rank, .rank_count = *count}};
  std::string root = std::to_string(getpid());
  std::string starter = std::to_string(getppid());
  for (; has_this_rank(starter); ++found.depth)
    root = std::exchange(starter, StatusColumn(starter, kParentColumn));
  std::string id = launcher.rank_count + ("=" + std::to_string(*count));
  for (const char* name : launcher.id) id += ":" + Variable(name);
  if (launcher.id_option != nullptr) {
    const auto words = NullTerminatedWords(ProcessFile(starter, "cmdline"));
    const auto option = std::ranges::find(words, launcher.id_option);
    if (words.end() - option > 1) id += ":" + option[1];
  }
  found.job.id = id;
  found.job.seat = HostName() + ":" + root + ":" + StatusColumn(root, kStartColumn);
  found.job.rank_variable = launcher.rank;
  found.job.is_root = found.depth == 0;
  return found;
}

}  // namespace

Job DetectJob() {
  std::vector<Candidate> candidates;
  for (const Launcher& launcher : Launchers()) {
    if (auto candidate = AsRankOf(launcher)) candidates.push_back(std::move(*candidate));
  }
  if (candidates.empty()) return {};
  // An outer launcher's variables are inherited, so they reach further up. slurmstepd is no
  // ancestor that can be read, and passes on those of a shell in a job of one task.
  Job job = std::ranges::min(candidates, {}, [](const Candidate& each) {
              return std::pair(each.depth, each.job.rank_count == 1);
            }).job;
  // A job of one task is often an interactive shell, in which many runs follow each other.
  if (job.rank_count == 1) return {};
  // Scripts copy one launcher's ranks into another's variables, which then name no job.
  std::string id;
  for (const Candidate& each : candidates) {
    if (each.job.rank_count == job.rank_count) id += each.job.id.value_or("") + " ";
  }
  job.id = id;
  const std::string inherited = Variable(kSeatVariable);
  if (const std::string start = job.SeatPrefix(); inherited.starts_with(start))
    job.seat = inherited.substr(start.size());
  return job;
}

}  // namespace stagescope
