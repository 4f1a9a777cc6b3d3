#pragma once

#include <vector>

#include "locate/guilty_statement.hpp"
#include "report/json.hpp"

namespace stagescope {

std::vector<std::string> ExplainStatement(const GuiltyStatement& statement);
Json StatementJson(const GuiltyStatement& statement);

}  // namespace stagescope
