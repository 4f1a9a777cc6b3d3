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
// The run id and then the trace that `stagescope run` has prepared for it. Then only rank 0 looks
// for other runs there, and after a "+" not even that: the ranks have their seats.
inline constexpr const char* kPreparedVariable = "STAGESCOPE_PREPARED_";
// For children that cannot find their rank's first process, as when it set its own rank.
inline constexpr const char* kSeatVariable = "STAGESCOPE_SEAT_";
// The trace of an ordinary run, from which an isolated one learns which of its calls are extra.
inline constexpr const char* kEarlierRunVariable = "STAGESCOPE_EARLIER_RUN_";
// Makes an isolated run a Twin: its kind, a colon and a seed.
inline constexpr const char* kTwinVariable = "STAGESCOPE_TWIN_";
// A trace of the port, from which a twin learns the port's types.
inline constexpr const char* kPortTraceVariable = "STAGESCOPE_PORT_TRACE_";
// The trace of noise that a live run is judged by, if its reference does not bring one.
inline constexpr const char* kNoiseVariable = "STAGESCOPE_NOISE_";

// A run that differs from its original as rounding might make it.
struct Twin {
  // With its values nudged one way or the other, or rounding upward or downward.
  enum class Kind : uint8_t { kPlus, kMinus, kUp, kDown };
  Kind kind = Kind::kPlus;
  uint64_t seed = 0;

  [[nodiscard]] bool rounds() const { return kind >= Kind::kUp; }
  // Seeds go by twos: for the reference, for the port, and then for each search for more flips.
  [[nodiscard]] bool is_of_port() const { return seed >= 2; }
  [[nodiscard]] bool seeks_flips() const { return seed >= 4; }
  [[nodiscard]] std::string Text() const;
  static std::optional<Twin> OfThisProcess();
};

// The subject of a note by which a live run says that its reference has other ranks or blocks.
inline constexpr const char* kSplitDifferently = "split-differently";

struct Job {
  uint32_t rank = 0;
  uint32_t rank_count = 1;
  std::optional<std::string>
      id;            // Shared by the ranks of a parallel job, and perhaps by later jobs.
  std::string seat;  // Shared by the processes of this rank in this job alone.
  std::string_view rank_variable;
  bool is_root = false;  // The launcher started this very process.

  // kSeatVariable holds this, and then the seat.
  [[nodiscard]] std::string SeatPrefix() const {
    return id.value_or("") + std::to_string(rank) + " ";
  }
};

// From the variables that Open MPI, MPICH, srun and torchrun set; of nested ones, the innermost.
Job DetectJob();

}  // namespace stagescope
