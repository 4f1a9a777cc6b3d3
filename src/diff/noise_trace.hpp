#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diff/port_precisions.hpp"
#include "ledger/notice.hpp"
#include "trace/job.hpp"

// A trace of noise has the calls of its original, and a NoiseCode for each cell of their fields.
namespace stagescope {

struct TwinRun {
  Twin twin;
  const Trace* trace;
};

// `label` is for kNoiseOption. Throws Error.
void WriteNoiseTrace(const Trace& original, const std::vector<TwinRun>& twins,
                     const PortPrecisions& precisions, std::string_view label,
                     const std::string& directory, Progress& progress);

// None unless the reference is a baseline. Throws Error.
std::optional<Trace> OpenNoiseOf(const Trace& reference);

// The one that is given, or else the one that a baseline was made for.
std::string PrecisionToJudgeIn(const std::string& given, const std::vector<const Trace*>& noise);

// Whether every field has the same bits. Threads may have taken them in another order.
bool IsRepeatOf(const Trace& original, const Trace& twin);

// The stages with an output that is not the original's, although no recorded input could cause
// that.
std::vector<std::string> StagesThatDifferUnprompted(const Trace& original, const Trace& twin,
                                                    bool is_nudged);

}  // namespace stagescope
