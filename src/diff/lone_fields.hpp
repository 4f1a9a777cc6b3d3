#pragma once

#include <vector>

#include "ledger/notice.hpp"

namespace stagescope {

// Nobody chose the fields of a wrapped program, so each of two has some that the other lacks: a
// constant, a work array, what a routine of its own hands on. This gives, for each capture, whether
// it is such a one and cannot hide an error, since all that is computed from it has a partner.
std::vector<bool> FindCoveredFields(const Trace& trace, const std::vector<bool>& has_partner);

// For each capture: whether it is an input that was last written by a routine which `other` lacks.
std::vector<bool> FindInputsFromLoneRoutines(const Trace& trace, const Trace& other);

// Adds the notices on what a wrapped run does not show, though no field is missing.
void NoteWhatWrappingMisses(const Trace& run, Notices& notices);

}  // namespace stagescope
