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

// The subject of a note by which a live run says that it has left some of the judging to `diff`.
inline constexpr const char* kSplitDifferently = "split-differently";

std::string LeftToDiff(const std::string& reference, const std::string& run);

struct Job {
  uint32_t rank = 0;
  uint32_t rank_count = 1;
  std::optional<std::string> id;  // Shared by the ranks of a parallel job.
};

// From the variables that mpirun, srun and torchrun set.
Job DetectJob();

}  // namespace stagescope
