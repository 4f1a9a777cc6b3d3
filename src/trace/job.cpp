#include "trace/job.hpp"

#include <array>
#include <cstdlib>

#include "base/enum_words.hpp"
#include "base/text.hpp"

namespace stagescope {
namespace {

struct Launcher {
  const char* rank;
  const char* rank_count;
  std::array<const char*, 2> id;
};

// The innermost launcher first: torchrun or mpirun may themselves run under srun.
constexpr std::array<Launcher, 4> kLaunchers = {{
    {"RANK", "WORLD_SIZE", {"TORCHELASTIC_RUN_ID", "MASTER_PORT"}},
    {"OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE",
     {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"}},
    {"PMI_RANK", "PMI_SIZE", {"PMI_KVSNAME", "PMI_JOBID"}},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
}};

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

std::string Twin::Text() const { return WordOf(kind) + ":" + std::to_string(seed); }

std::optional<Twin> Twin::OfThisProcess() {
  const char* text = std::getenv(kTwinVariable);
  const auto parts = SplitUnescaped(text == nullptr ? "" : text, ':');
  const auto named = parts.size() == 2 ? FromWord<Kind>(parts[0]) : std::nullopt;
  if (!named) return std::nullopt;
  return Twin{*named, ParseNumber<uint64_t>(parts[1]).value_or(0)};
}

Job DetectJob() {
  for (const Launcher& launcher : kLaunchers) {
    const auto rank = ParseNumber<uint32_t>(Variable(launcher.rank));
    const auto count = ParseNumber<uint32_t>(Variable(launcher.rank_count));
    if (!rank || !count || *rank >= *count) continue;
    Job job{*rank, *count, std::nullopt};
    const std::string id = Variable(launcher.id[0]) + ":" + Variable(launcher.id[1]);
    // A job of one task is often an interactive shell, in which many runs follow each other; and
    // torchrun calls every job "none" unless it is given an id.
    if (*count > 1 && !id.starts_with("none:") && !id.starts_with(":")) job.id = id;
    return job;
  }
  return {};
}

}  // namespace stagescope
