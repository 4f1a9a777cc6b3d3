#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/filter.hpp"
#include "base/selector.hpp"
#include "trace/specials.hpp"

namespace stagescope {

enum class Level : uint8_t { kOff, kTime, kSummary, kFull };

std::string_view LevelName(Level level);

// In the order of stagescope::OnFailure.
enum class FailureAction : uint8_t { kAbort, kThrow, kContinue };

// The options of a recording as text, by the names of the flags of `run`. The same table makes the
// flags, the variables and the options of stagescope_start, and a trace's header keeps it.
using Options = std::map<std::string, std::string, std::less<>>;

struct OptionSpec {
  std::string_view name;
  std::string_view value;  // Empty for a switch.
  bool is_list;
  std::string_view help;
};

inline constexpr std::array kRecordOptions = {
    OptionSpec{"overwrite", "", false, "Replace a trace that is there already"},
    OptionSpec{"level", "LEVEL", false, "off, time, summary or full (the default)"},
    OptionSpec{"stage", "PATTERN", true, "Only these stages and those inside; '!NAME' excludes"},
    OptionSpec{"field", "PATTERN", true, "Only these fields; '!NAME' excludes"},
    OptionSpec{"rank", "RANGE", true, "Only these ranks: 3, or 0:4"},
    OptionSpec{"calls", "RANGE", true, "Only these call numbers: 7, 10:20, or ::5 for every fifth"},
    OptionSpec{"max-size", "SIZE", false, "Stop recording at this size, such as 500MB or 2GiB"},
    OptionSpec{"compress", "", false, "Compress arrays with zstd"},
    OptionSpec{"stop-after", "CALL", false, "End the program after this call, such as 'flux#7'"},
    OptionSpec{"stop-on", "KIND", true, "End the program at the first new nan or inf"},
    OptionSpec{"expect", "FIELD", true,
               "NaN or Inf that is there on purpose: [STAGE:]FIELD[=KIND]"},
    OptionSpec{"keep-last", "N", false, "Keep summaries, and the arrays of only the last N calls"},
    OptionSpec{"check-device", "", false, "Wait around each launch, to blame the one that fails"},
    OptionSpec{"on-failure", "ACTION", false, "After a failed check: abort, throw or continue"},
    OptionSpec{"nvtx", "", false, "Record the program's NVTX ranges as stages"},
    OptionSpec{"kokkos", "", false, "Record its Kokkos regions, kernels and copies as stages"},
    OptionSpec{"to-nvtx", "", false,
               "Also pass the stages as NVTX ranges to a tool such as Nsight"},
    OptionSpec{"jitter", "SEED", false, "Nudge the floating-point outputs by one ulp"},
    OptionSpec{"against", "REF", false, "Compare with this trace, and stop at the first finding"},
    OptionSpec{"keep-going", "", false, "With --against: list all findings"},
    OptionSpec{"isolate", "", false, "With --against: go on with the reference's outputs"},
    OptionSpec{"map", "FILE", false, "With --against: a mapping; by default ./stagescope.toml"},
};

inline constexpr const char* kNoMapping = "none";  // In place of --map's file.

const OptionSpec& RecordOptionNamed(std::string_view name);
// "STAGESCOPE_STOP_AFTER" for "stop-after".
std::string VariableName(std::string_view option);
Options OptionsFromEnvironment();
FilterText FilterTextOf(const Options& options);

struct RecordSettings {
  Options options;
  bool overwrite = false;
  Level level = Level::kFull;
  Filter filter;
  std::optional<uint64_t> max_size;
  bool compress = false;
  std::optional<CallSelector> stop_after;
  std::array<bool, kFamilies> stop_on{};
  Expectations expectations;
  uint64_t keep_last = 0;
  bool check_device = false;
  std::optional<FailureAction> on_failure;
  bool nvtx = false;
  bool kokkos = false;
  bool to_nvtx = false;
  std::optional<uint64_t> jitter;
  std::string against;
  std::string map;
  bool isolate = false;
  bool keep_going = false;

  // Throws Error, naming the option.
  static RecordSettings Parse(Options options);
};

}  // namespace stagescope
