#pragma once

#include <vector>

#include "diff/result.hpp"
#include "match/pairing.hpp"

namespace stagescope {

// For each capture of the run, that of the reference to judge it against, or kNone. It enters all
// the calls in the ledger, and what is known of the fields that have no partner.
std::vector<CaptureId> FindPartners(DiffResult& result, Ledger& ledger);

}  // namespace stagescope
