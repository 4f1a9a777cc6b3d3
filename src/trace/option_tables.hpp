#pragma once

#include <array>
#include <string_view>

// Each setting is described here, once. The flags, the variables, the options of stagescope_start
// and Python's keywords are made from these tables.
namespace stagescope {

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
    OptionSpec{"map", "FILE", false, "A mapping of names and shapes; by default ./stagescope.toml"},
    OptionSpec{"precision", "P", false, "The port computes in float32, tf32, float16 or bfloat16"},
};

// Those of a comparison, which takes the filters, `map` and `precision` from the table above too.
inline constexpr std::array kDiffOptions = {
    OptionSpec{"rtol", "X", false, "Relative tolerance, cell by cell, as in numpy"},
    OptionSpec{"atol", "X", false, "Absolute tolerance, as in numpy"},
    OptionSpec{"ulp", "X", false, "Also pass cells at most this many ulp apart"},
    OptionSpec{"tolerance", "X", false,
               "As in Serialbox's compare.py: relative above 1, absolute below"},
    OptionSpec{"tolerance-json", "FILE", false, "compare.py's file of such tolerances by field"},
    OptionSpec{"common", "", false, "Compare only the calls and fields that both have"},
    OptionSpec{"halos", "", false, "Judge the cells of halos like any others"},
    OptionSpec{"depth", "", false, "Each stage's error beside its noise; for logits, KL and top-1"},
    OptionSpec{"all", "", false, "Every finding, and the table of stage against field"},
};
inline constexpr std::array kSharedOptions = {"map",   "precision", "stage",
                                              "field", "rank",      "calls"};

}  // namespace stagescope
