#pragma once

#include "locate/guilty_statement.hpp"
#include "report/json.hpp"

// A line of a program's source; with `reads_file`, among the lines around it.
namespace stagescope {

// Where a call's stage begins; null if the trace does not say.
Json ExcerptOf(const Trace& trace, CallId call, bool reads_file);
Json ExcerptOf(const GuiltyStatement::Place& statement, const Trace& trace, bool reads_file);

}  // namespace stagescope
