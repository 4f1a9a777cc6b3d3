#pragma once

#include <vector>

#include "diff/result.hpp"

namespace stagescope {

// Nobody chose the fields of a wrapped program, so each of two has some that the other lacks: a
// constant, a work array, what a routine of its own hands on. This gives, for each capture, whether
// it is such a one and cannot hide an error, since all that is computed from it has a partner.
std::vector<bool> FindCoveredFields(const Trace& trace, const std::vector<bool>& has_partner);

// For each capture: whether it is an input that was last written by a routine which `other` lacks.
std::vector<bool> FindInputsFromLoneRoutines(const Trace& trace, const Trace& other);

// The port's isolation does not reach an output that has no partner, so its rounding adds up. It
// must do so in the twins too. This names a file with a line for each such output of the reference.
inline constexpr const char* kLoneOutputsVariable = "STAGESCOPE_LONE_OUTPUTS_";
std::string OutputKey(const Trace& trace, CaptureId output);
// The text of that file. `reference` is the trace that was given to Diff.
std::string LoneOutputsOf(const Trace& reference, const DiffResult& diff);

// Adds the notices on what a wrapped run does not show, though no field is missing.
void NoteWhatWrappingMisses(const Trace& run, Notices& notices);

}  // namespace stagescope
