#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// How the processes of one run know each other.
namespace stagescope {

inline constexpr const char* kRunIdVariable = "STAGESCOPE_RUN_ID";
// Starts the run ids of `stagescope run`, which then reports for all the processes.
inline constexpr std::string_view kLaunchedByRun = "run:";
// The same for `stagescope check`, which also does the judging.
inline constexpr std::string_view kLaunchedByCheck = "run:check:";

// Without either, the process with this id reports for those that it starts.
inline constexpr const char* kReporterVariable = "STAGESCOPE_REPORTER_";
// The trace of an ordinary run, from which an isolated one learns which of its calls are extra.
inline constexpr const char* kEarlierRunVariable = "STAGESCOPE_EARLIER_RUN_";

// The subject of a note by which a live run says that its reference has other ranks or blocks.
inline constexpr const char* kSplitDifferently = "split-differently";

struct Job {
  uint32_t rank = 0;
  uint32_t rank_count = 1;
  std::optional<std::string> id;  // Shared by the ranks of a parallel job.
};

// From the variables that mpirun, srun and torchrun set.
Job DetectJob();

}  // namespace stagescope
