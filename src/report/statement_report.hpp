#pragma once

#include <vector>

#include "locate/guilty_statement.hpp"
#include "report/json.hpp"

namespace stagescope {

// "t = 273.15"
std::string AssignmentText(const GuiltyStatement::Place& place);
std::vector<std::string> ExplainStatement(const GuiltyStatement& statement);
Json StatementJson(const GuiltyStatement& statement);

}  // namespace stagescope
