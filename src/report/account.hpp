#pragma once

#include <string>
#include <vector>

#include "ledger/ledger.hpp"
#include "ledger/notice.hpp"
#include "report/json.hpp"

// The words for what a result says besides its findings.
namespace stagescope {

std::vector<std::string> Sentences(const Notices& notices);

// `own` is what to call `trace`, which is the one that the gap is in.
std::string ExplainGap(const Trace& trace, const std::string& own, const Gap& gap);

// The line that a report ends with.
std::string CoverageText(const Coverage& coverage, const Trace& run);
Json CoverageJson(const Coverage& coverage, const Trace& run);

}  // namespace stagescope
